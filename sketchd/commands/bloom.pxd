cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.filter cimport Filter

@cython.locals(bloom=Filter)
cdef Filter _filter_to_add_to(Call call, list items, object plan)
cdef void _reply_outcome(Call call, int outcome)
@cython.locals(outcomes=bytearray)
cdef void _add_all(Call call, list items, object plan)
@cython.locals(items=list)
cdef void _add_one(Call call)
@cython.locals(bloom=Filter)
cdef void _look_up_one(Call call)
@cython.locals(bloom=Filter, items=list, answers=bytearray)
cdef void _look_up_all(Call call)
