cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches cimport tdigest
from sketchd.sketches.centroids cimport Centroids
from sketchd.sketches.distribution cimport Distribution
from sketchd.sketches.ring cimport Ring
from sketchd.sketches.tdigest cimport TDigest

cdef class WindowedTDigest(Distribution):
    cdef readonly Ring ring
    cdef readonly int64_t compression
    cdef int64_t _cache_memory, _version, _items
    cdef Centroids _older, _whole

    cpdef int set_time(self, int64_t now) except -1
    cdef void _refresh(self)
    @cython.locals(digest=TDigest)
    cpdef int add_many(self, list values) except -1
    @cython.locals(head=TDigest)
    cpdef Centroids summary(self)
    cpdef bint fits(self, list items, int64_t room)
    cpdef int64_t memory(self)
