"""The commands, a file for each family.

declare  a command's one declaration, from which dispatch, COMMAND and the reference all come
call     what a handler may ask of the engine
parse    numbers and options, as strictly as Redis reads them

A handler checks its arguments and its memory before it changes anything.
"""
