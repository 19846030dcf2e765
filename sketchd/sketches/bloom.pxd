cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from sketchd cimport cpu
from sketchd.sketches cimport hashing, tables
from sketchd.sketches.filter cimport Filter

cdef int _PRESENT, _ADDED, _LOOKUP_PREFETCHES
cdef int64_t _FILTER_OBJECT, _LAYER_OBJECT, _PREFETCH_FROM_BITS
cdef Py_ssize_t _PREFETCH_RUN

@cython.final
cdef class Layer:
    cdef readonly object table
    cdef uint8_t* data
    cdef readonly Layer older
    cdef readonly int64_t capacity, bits
    cdef public int64_t items, ones
    cdef readonly int hashes

    @cython.locals(index=int, bit=uint64_t)
    cdef bint has(self, uint64_t first, uint64_t second) noexcept
    @cython.locals(index=int, bit=uint64_t, raised=int, byte=uint8_t)
    cdef bint put(self, uint64_t first, uint64_t second) noexcept
    @cython.locals(index=int)
    cdef void prefetch(self, uint64_t first, uint64_t second, int probes) noexcept

cdef class Bloom(Filter):
    cdef readonly double error
    cdef readonly int expansion
    cdef readonly Layer newest

    cpdef int add(self, bytes item)
    cpdef bint contains(self, bytes item)
    @cython.locals(first=uint64_t, second=uint64_t, newest=Layer, has_room=bint)
    cpdef int add_digest(self, bytes digest)
    cpdef bint contains_digest(self, bytes digest)
    @cython.locals(start=Py_ssize_t, at=Py_ssize_t, outcomes=bytearray)
    cpdef bytearray add_many(self, list items)
    @cython.locals(start=Py_ssize_t, at=Py_ssize_t, answers=bytearray)
    cpdef bytearray contains_many(self, list items)
    @cython.locals(at=Py_ssize_t)
    cdef list _hash_ahead(self, list items, Py_ssize_t start, int newest_probes)
    @cython.locals(first=uint64_t, second=uint64_t, layer=Layer)
    cdef int prefetch(self, bytes digest, int newest_probes) except -1
    @cython.locals(spare=int64_t)
    cpdef bint fits(self, list items, int64_t room)
    @cython.locals(memory=int64_t, layer=Layer)
    cpdef int64_t memory(self)

@cython.locals(size=Py_ssize_t, at=Py_ssize_t, ones=int64_t)
cpdef int64_t unite(object target, list sources) except -1
cdef bint _any_has(Layer layer, uint64_t first, uint64_t second) noexcept
cdef int64_t _layer_memory(int64_t bits)
