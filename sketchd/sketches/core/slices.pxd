cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.core.contract cimport Sketch

cdef int64_t LARGE_TABLE, SLICE_OBJECT

@cython.final
cdef class Slice:
    cdef readonly int64_t number
    cdef readonly Sketch sketch
    cdef public int64_t renewed

@cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t, each=Slice)
cpdef Py_ssize_t first_from(list slices, int64_t number) except -1
@cython.locals(total=int64_t, each=Slice)
cpdef int64_t total_of(list slices) except -1
@cython.locals(memory=int64_t, each=Slice)
cpdef int64_t memory_of(list slices) except -1
