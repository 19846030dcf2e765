"""How much a script may take. docs/scripts.md states the same numbers."""

SECONDS = 3
MEMORY_BYTES = 64 << 20  # of live values; also of one call's arguments, and of a reply
# Lua 5.1 does not collect when an allocation fails, so this leaves room for garbage. It also means
# that nothing which Python hands to Lua can fail to fit, which lupa would not survive.
ALLOCATED_BYTES = 3 * MEMORY_BYTES
REPLY_DEPTH = 100
JSON_DEPTH = 1000
LOG_LINES = 100

SOURCE_BYTES = 256 << 10  # compiling cannot be interrupted, and is quadratic at worst
COMPILED_BYTES = 8 << 20
EVALUATED_SCRIPTS = 500
LOADED_SCRIPTS = 10_000
CACHED_BYTES = 32 << 20  # for each of those two kinds
