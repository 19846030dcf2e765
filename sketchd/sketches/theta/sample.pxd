cimport cython
from libc.stdint cimport int64_t, uint64_t

from sketchd cimport cpu
from sketchd.sketches.core cimport tables
from sketchd.sketches.core.spending cimport spend

cdef int64_t MAX_THETA, _UNPACED

@cython.final
cdef class Sample:
    cdef readonly int64_t theta, count
    cdef int64_t* hashes
    cdef object _table

@cython.locals(sample=Sample, at=Py_ssize_t)
cpdef Sample read(uint64_t theta, object data)
cpdef int spend_at(int64_t turn) except -1
@cython.locals(
    room=int64_t, result=Sample, at=int64_t, other=int64_t, turn=int64_t, first=int64_t,
    second=int64_t, least=int64_t, is_kept=int,
)
cpdef Sample combine(Sample left, Sample right, int keeps, int64_t most)
cdef double _mean_for(double count, double share, double side)
