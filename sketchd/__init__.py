"""sketchd: a server for probabilistic sketches that any Redis client can talk to.

A request flows down this list, and so do imports:

    cli          the `sketchd` program and its subcommands
    server       asyncio: connections, commit order, timers, metrics, replication
    persistence  the log, snapshots and recovery
    engine       keyspace, expiry, dispatch and transactions; synchronous and deterministic
    commands     one file for each family, each command declared beside its handler
    interop      Redis's stored formats
    sketches     the data structures, usable as a library
    protocol     RESP without I/O
    cpu          intrinsics for the compiled modules

`guard` stands apart: it is the client side of the cache-penetration guard.
"""

__version__ = "0.1.0"
