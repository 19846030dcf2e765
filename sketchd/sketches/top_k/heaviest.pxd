cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.top_k.candidates cimport Candidates
from sketchd.sketches.top_k.structure cimport TopK

cdef class Heaviest:
    cdef TopK _sketch
    cdef Py_ssize_t _most
    cdef list _heap

    @cython.locals(tracked=Candidates, slot=int64_t, count=int64_t)
    cdef int _read(self, int64_t start, int64_t stop) except -1
