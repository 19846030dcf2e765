cimport cython
from libc.stdint cimport int64_t, uint64_t

from sketchd cimport cpu
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.cuckoo cimport effort
from sketchd.sketches.cuckoo.layer cimport CuckooLayer

cdef int PRESENT, ADDED, NO_MEMORY, MAX_KICKS, _PREFETCHED_LAYERS
cdef int64_t CACHED_BYTES, MAX_TOTAL

cdef class Cuckoo(Sketch):
    cdef readonly double error
    cdef readonly int bucket_size, max_iterations, kicks, expansion
    cdef public bint doubles
    cdef public int64_t items, deletes
    cdef public int layer_cap
    cdef readonly int64_t held
    cdef readonly CuckooLayer newest
    cdef uint64_t home, mark

    cdef int locate(self, Items items, Py_ssize_t at) except -1
    cdef void prefetch(self, uint64_t first, uint64_t second) noexcept
    @cython.final
    @cython.locals(layer=CuckooLayer, _=int)
    cdef void prefetch_marked(self, uint64_t home, uint64_t mark) noexcept
    @cython.locals(at=Py_ssize_t)
    cpdef int query(self, Items items) except -1
    cdef int count_at(self, Items items, Py_ssize_t at) except -1
    @cython.final
    @cython.locals(copies=int, layer=CuckooLayer)
    cdef int _copies(self, int64_t enough) noexcept
    cdef bint is_repeated(self) noexcept
    @cython.locals(refusal=int)
    cdef int add_at(
        self, Items items, Py_ssize_t at, bint only_new, int64_t room, bint may_double
    ) except -1
    cpdef int insert(self, Items items) except -1
    @cython.locals(ceiling=int64_t, at=Py_ssize_t, layer=CuckooLayer)
    cdef int insert_within(self, Items items, bint only_new, int64_t room, bint may_double) except -1
    @cython.final
    @cython.locals(layer=CuckooLayer, newest=CuckooLayer)
    cdef bint _place(self) except -1
    @cython.locals(layer=CuckooLayer)
    cdef bint remove_at(self, Items items, Py_ssize_t at) except -1
    @cython.locals(newest=CuckooLayer)
    cpdef int compact(self) except -1
    cpdef int64_t memory(self)
    cpdef int64_t growth(self, Items items, bint closely) except? -1

cdef inline uint64_t _mark(uint64_t second) noexcept
