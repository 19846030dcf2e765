"""Owns the work behind `sketchd show`: a key's answer, as the object that `--json` prints.

look       finds what a key holds, once or again and again
forms      reads each kind of answer
histogram  chooses a digest's bins
source     asks a key, or a part of its window
"""
