"""Owns a server's place in a cluster: its slots, its shard's term, and the moves of slots.

slots     a key's slot
gate      decides, for each request, whether this server may run it
layout    the records that etcd holds: the slot map, and each shard
view      what this server knows of them, as it is stored, and what follows for the gate
etcd      the client of etcd's JSON gateway
member    keeps the view in step with etcd, and renews or takes the shard's term
election  the rule for who succeeds a silent primary
peers     requests between servers
cargo     the keys of moving slots, and their share of the log, as log records
source    moves slots away, or the shard's term to a replica
target    takes slots in
sweeper   deletes the keys of slots that belong elsewhere
absence   a shard's folder that has served with no cluster
report    the replies of CLUSTER
cluster   puts those together
"""
