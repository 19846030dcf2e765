"""The commands that act on the server or on a connection, and not on data."""
