"""The asyncio server around the engine.

settings    the one table of settings, and the kinds of value in it
conf        reads settings from a conf file and from flags
server      the parts, their start, their timers and their stop
connection  one client: its requests, its share of each turn, and its replies
commit      the commit order: execute, log, sync, reply
admin       the commands that act on the server or on a connection
"""
