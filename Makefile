PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
DECLARATIONS := $(shell find -L sketchd -name '*.pxd')
PYTEST := $(BIN)/python -m pytest -n 2 --dist worksteal --ignore=tests/cluster
DATABASE_TESTS := tests/follow tests/guard/test_mariadb.py tests/guard/test_postgres.py
SANITIZERS := -O0 -g1 -fno-wrapv -fsanitize=address,undefined \
	-fno-sanitize=null,nonnull-attribute,pointer-overflow -fno-sanitize-recover=all
SANITIZED_TESTS := --ignore=tests/sketches/accuracy tests/test_two_builds.py \
	$(addprefix tests/,protocol sketches interop trust commands engine tools/readers tools/load guard/test_local.py)

export PATH := $(abspath .tools/bin):$(PATH)

.PHONY: run build build-sanitized test test-databases test-cluster test-interpreted test-sanitized test-lowest simulate chaos chaos-cluster compare lint docs bench bench-cluster bench-scale accuracy clean

run: build
	$(BIN)/python -m sketchd $(ARGS)

build: $(VENV)/compiled

test: build
	$(PYTEST) $(addprefix --ignore=,$(DATABASE_TESTS)) $(ARGS)

# Needs PostgreSQL and MariaDB.
test-databases: build
	$(PYTEST) $(DATABASE_TESTS) $(ARGS)

# By file, as a file's tests share their servers.
test-cluster: build .tools/bin/etcd
	$(BIN)/python -m pytest -n 2 --dist loadfile tests/cluster $(ARGS)

# A compiled module hides its source, so these run in a copy that has none.
copy = rm -rf $(1) && mkdir -p $(1) && tar -c --exclude='*.so' --exclude=__pycache__ \
	$(filter-out build dist sketchd-data,$(wildcard *)) $(2) | tar -x -C $(1)

test-interpreted: $(VENV)/installed
	$(call copy,build/interpreted)
	cd build/interpreted && $(PYTEST) $(ARGS)

# Needs gcc.
build-sanitized: build
	$(call copy,build/sanitized,build/c)
	cd build/sanitized && SKETCHD_REQUIRE_COMPILED=1 CC=gcc SKETCHD_C_FLAGS='$(SANITIZERS)' \
		LDFLAGS='$(SANITIZERS)' $(BIN)/python setup.py --quiet build_ext --inplace

# With Python's own allocator out of the way, every small table has guards around it.
# The sanitizer aborts at an exception in a C++ dependency, unless it has found libstdc++ at the start.
test-sanitized: build-sanitized
	cd build/sanitized && PYTHONMALLOC=malloc LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:abort_on_error=1 \
		UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 $(PYTEST) $(or $(ARGS),$(SANITIZED_TESTS))

# With the oldest version of each dependency that pyproject.toml allows.
test-lowest:
	$(call copy,build/lowest)
	sed -e '/requires-python/!s/>=/==/g' -e '/"redis==8"/d' pyproject.toml > build/lowest/pyproject.toml
	$(MAKE) -C build/lowest test test-databases

simulate: build
	$(BIN)/python -m tests.simulation $(ARGS)

# Needs PostgreSQL.
chaos: build .tools/bin/redis-server
	$(BIN)/python -m pytest -s tests/chaos/chaos.py $(ARGS)

chaos-cluster: build .tools/bin/etcd
	$(BIN)/python -m pytest -s tests/chaos/cluster.py $(ARGS)

# PEER is the host:port of an empty Redis, with RedisBloom for the sketches to be compared too.
compare: build
	$(BIN)/python -m tests.comparison $(or $(PEER),$(error give PEER=host:port)) $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p sketchd
	PYTHONPATH=. $(BIN)/lint-imports
	$(BIN)/python -m docs.generate --check

docs: build
	$(BIN)/python -m docs.generate

bench: build .tools/bin/redis-server
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-scale: build .tools/bin/redis-server
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-cluster: build .tools/bin/etcd
	$(BIN)/python -m benchmarks.cluster $(ARGS)

accuracy: build
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

clean:
	rm -rf build dist *.egg-info $(VENV)/compiled
	find sketchd protocol -name '*.so' -delete

# Redis and etcd come from conda-forge. Without micromamba, whichever is on PATH is used.
.tools/bin/redis-server .tools/bin/etcd:
	! command -v micromamba >/dev/null || micromamba create -qy -p $(abspath .tools) -c conda-forge redis-server=8.8.0 etcd

# Only the dependencies are installed: every target runs the checkout itself.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sketchd needs Python 3.11 or later")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		extras = p["optional-dependencies"]; \
		print(*p["dependencies"], *extras["sql"], *extras["parquet"], *extras["dev"], \
		sep="\n")' > $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --requirement $(VENV)/requirements.txt
	touch $@

$(VENV)/compiled: $(VENV)/installed setup.py $(DECLARATIONS) $(DECLARATIONS:.pxd=.py)
	@# One left from a module that has since moved would still be imported.
	@for built in $$(find sketchd protocol -name '*.so'); do [ -e $${built%%.*}.pxd ] || rm $$built; done
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
