"""The log, snapshots and recovery. Nothing here knows a sketch type."""
