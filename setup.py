"""Compiles every module that has a .pxd beside it. Without a C compiler they run interpreted."""

import os
from pathlib import Path

from Cython.Build import cythonize
from Cython.Compiler.Options import get_directive_defaults
from setuptools import Extension, setup

DECLARATIONS = sorted(Path("sketchd").glob("*/*.pxd"))
# Stored values are in no reference cycle. Hiding them from the collector saves 16 bytes each, and
# a pause that would grow with the keyspace. Cython ignores `no_gc` in a .pxd, so it is set here.
UNCOLLECTED = ("sketchd/sketches/", "sketchd/interop/", "sketchd/engine/deadlines")
get_directive_defaults().setdefault("no_gc", False)  # only known directives can be passed
# Fused multiply-add would make stored floats differ between machines.
C_FLAGS = ["-O2", "-g0", "-ffp-contract=off", "-fno-plt", "-w"]
BUILD = Path("build/c")


def compiled(declaration: Path) -> Extension:
    name = ".".join(declaration.with_suffix("").parts)
    generated = BUILD / declaration.with_suffix(".c")
    # Cython does not see `from package cimport module` as a dependency.
    inputs = [Path("setup.py"), Path("sketchd/cpu.pxd"), *DECLARATIONS]
    newest = max(path.stat().st_mtime for path in inputs)
    (extension,) = cythonize(
        Extension(name, [str(declaration.with_suffix(".py"))], extra_compile_args=C_FLAGS),
        build_dir=str(BUILD),
        quiet=True,
        force=generated.exists() and generated.stat().st_mtime < newest,
        compiler_directives={
            "language_level": 3,
            "annotation_typing": False,
            "auto_pickle": False,
            "no_gc": declaration.as_posix().startswith(UNCOLLECTED),
        },
    )
    extension.optional = not os.environ.get("SKETCHD_REQUIRE_COMPILED")
    return extension


setup(
    ext_modules=[compiled(declaration) for declaration in DECLARATIONS],
    options={"build_ext": {"parallel": os.cpu_count() or 1}},
)
