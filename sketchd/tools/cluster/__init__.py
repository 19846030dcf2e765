"""Owns the work of `sketchd cluster`.

survey      asks the servers what they know, and puts it together
status      what that says of each shard and server
plan        which slots go where. No I/O.
room        whether the targets have the memory for a plan
moves       carries a plan out
failover    has a replica take its primary's place
local       the folder and the arguments of a fixed cluster on this machine
supervisor  runs its servers
"""
