"""Files of many keys: Redis's and Valkey's RDB, and sketchd's export.

Each is read twice from start to end, in bounded memory: once to check it, and once for its keys.
"""
