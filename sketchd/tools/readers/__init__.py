"""Owns the reading of users' files, as batches of rows.

`files` chooses a reader for each. A reader gives the wanted columns as bytes, and tells `Remarks`
of whatever it cannot read. It knows nothing of sketches.
"""
