"""The data structures. They know nothing of RESP, keys, clocks or I/O.

contract  what every sketch offers
codec     the versioned encoding of snapshots and DUMP
tables    zeroed memory, and what it costs
hashing   an item's hash and its probes
portable  logarithms that are the same on every machine
ring      the slices of a sliding window, which each windowed_* sketch is built on

Each other module is one sketch, or the family interface that its variants share.
"""
