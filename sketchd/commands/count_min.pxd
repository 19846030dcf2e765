cimport cython
from libc.stdint cimport int64_t

from sketchd.commands cimport parse
from sketchd.commands.call cimport Call
from sketchd.sketches.frequencies cimport Frequencies

cdef str _MISSING, _BAD_NUMBER

@cython.locals(args=list, sketch=Frequencies, at=Py_ssize_t, smallest=int64_t, estimate=int64_t)
cdef void _increment_all(Call call)
@cython.locals(sketch=Frequencies, at=Py_ssize_t)
cdef void _estimate_all(Call call)
