"""Owns `sketchd load` past the reading: what rows mean, which keys they go to, and the sending."""
