cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.log_digest.buckets cimport Buckets
from sketchd.sketches.log_digest.pages cimport Pages
from sketchd.sketches.tdigest.structure cimport check_values

cdef int64_t _OBJECTS

cdef class LogDigest(Sketch):
    cdef readonly double error
    cdef Buckets _buckets

    @cython.locals(at=Py_ssize_t)
    cpdef int insert(self, Items items) except -1
    cdef int foresee(self, Items item) except -1
    @cython.locals(pages=int64_t, at=Py_ssize_t)
    cpdef int64_t growth(self, Items items, bint closely) except? -1
    cpdef Buckets summary(self)
    cpdef int64_t counted(self) except -1
    @cython.locals(buckets=Buckets)
    cdef int64_t _memory_with(self, int64_t pages)
    cpdef int64_t memory(self)
