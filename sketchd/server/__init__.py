"""The asyncio server around the engine.

settings     the one table of settings, and the kinds of value in it
conf         reads settings from a conf file, the environment and flags; `rewrite` writes them back
server       the parts, their start, their timers and their stop
listeners    the sockets that clients connect to, with `tls`
gate         which clients may connect, and which have outstayed a limit
users        passwords and ACL rules, which come down to `permissions`
connection   one client: its requests, its share of each turn, and its replies
commit       the commit order: execute, log, sync, reply
durability   keeps the engine's changes in the data folder
resources    the memory and descriptors that the machine allows
statistics   the counters behind `info` and `metrics`
tracing      SLOWLOG and MONITOR
channels     pub/sub
admin        the commands that act on the server or on a connection
"""
