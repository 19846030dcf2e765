"""Owns `sketchd import`, from a server or a file, and `sketchd export`."""
