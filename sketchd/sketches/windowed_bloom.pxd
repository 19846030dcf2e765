cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches cimport hashing
from sketchd.sketches.bloom cimport Bloom
from sketchd.sketches.filter cimport Filter
from sketchd.sketches.ring cimport Ring, Slice

cdef int _PRESENT, _ADDED, _LOOKUP_PREFETCHES
cdef Py_ssize_t _PREFETCH_RUN

@cython.no_gc
cdef class WindowedBloom(Filter):
    cdef readonly double error
    cdef readonly Ring ring

    cpdef int set_time(self, int64_t now) except -1
    cpdef int add(self, bytes item)
    cpdef bint contains(self, bytes item)
    @cython.locals(bloom=Bloom, outcome=int, at=Py_ssize_t, last_seen=Slice)
    cdef int _add(self, bytes digest) except -1
    @cython.locals(live=list, at=Py_ssize_t, each=Slice, bloom=Bloom)
    cdef Py_ssize_t _newest_with(self, bytes digest, Py_ssize_t start) except -2
    cpdef bytearray add_many(self, list items)
    cpdef bytearray contains_many(self, list items)
    @cython.locals(
        outcomes=bytearray, digests=list, start=Py_ssize_t, at=Py_ssize_t, each=Slice, bloom=Bloom,
        is_written=bint, probes=int,
    )
    cdef bytearray _apply(self, list items, bint adding)
    cpdef bint fits(self, list items, int64_t room)
    cpdef int64_t memory(self)
