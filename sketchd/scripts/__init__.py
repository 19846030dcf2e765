"""Lua scripts: their cache, their sandbox, and the commands that they call.

Only `interpreter.py` imports lupa, and it is itself imported by the first script. What runs inside
Lua is in `lua/`.
"""
