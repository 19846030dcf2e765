cimport cython
from libc.stdint cimport int64_t

from sketchd.commands cimport parse
from sketchd.commands.call cimport Call
from sketchd.sketches.ranking cimport Ranking

cdef Py_ssize_t _MAX_ITEM_BYTES
cdef str _MISSING, _BAD_INCREMENT

@cython.locals(item=bytes)
cdef void _admit(Call call, Ranking ranking, list items)
cdef void _reply_dropped(Call call, bytes dropped)
@cython.locals(ranking=Ranking, items=list)
cdef void _add_all(Call call)
@cython.locals(args=list, ranking=Ranking, items=list, at=Py_ssize_t, headroom=int64_t, amount=int64_t)
cdef void _increment_all(Call call)
