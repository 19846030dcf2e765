"""RESP without I/O.

buffer  a growable run of bytes, shared by the framer, replies and the journal
framer  finds and checks requests in a byte stream
inline  splits a command line as redis-cli users type it
reply   writes RESP2 and RESP3 replies
text    makes users' bytes safe to show
"""
