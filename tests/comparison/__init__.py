"""Sends the same random requests to sketchd and to a peer, and compares the replies."""
