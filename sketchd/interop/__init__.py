"""Redis's stored formats, read and written: DUMP's payloads, SCANDUMP's chunks, and files."""
