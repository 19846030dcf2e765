"""Compiles every module that has a .pxd beside it. Without a C compiler they run interpreted."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

JOBS = os.cpu_count() or 1

extensions = cythonize(
    [
        Extension(
            ".".join(declarations.with_suffix("").parts),
            [str(declarations.with_suffix(".py"))],
            # Fused multiply-add would make stored floats differ between machines.
            extra_compile_args=["-O2", "-g0", "-ffp-contract=off", "-fno-plt", "-w"],
        )
        for declarations in sorted(Path("sketchd").glob("*/*.pxd"))
    ],
    build_dir="build/c",
    quiet=True,
    compiler_directives={
        "language_level": 3,
        "annotation_typing": False,
        "auto_pickle": False,
    },
)
for extension in extensions:
    extension.optional = not os.environ.get("SKETCHD_REQUIRE_COMPILED")

setup(ext_modules=extensions, options={"build_ext": {"parallel": JOBS}})
