cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.sketches.core cimport tables
from sketchd.sketches.core.spending cimport spend

cdef int64_t _SHIFT, _MASK, _OBJECT

@cython.final
cdef class Pages:
    cdef readonly int64_t most, count, total, used, collapsed
    cdef int64_t* _directory
    cdef int64_t* _counts
    cdef int64_t _room
    cdef tuple _tables

    cdef int _make_room(self, int64_t room) except -1
    @cython.locals(guess=int64_t, low=int64_t, high=int64_t, middle=int64_t)
    cdef int64_t _first_from(self, int64_t number) noexcept
    cdef inline bint _is_at(self, int64_t at, int64_t index) noexcept
    cdef bint has_page_of(self, int64_t index) noexcept
    @cython.locals(at=int64_t, cell=int64_t)
    cpdef int add(self, int64_t index, int64_t amount) except -1
    @cython.locals(place=int64_t, cell=int64_t)
    cdef int64_t _open(self, int64_t at, int64_t number) except -2
    cdef int _shift(self, int64_t start, int64_t target, int64_t count) except -1
    @cython.locals(at=int64_t, first=int64_t, place=int64_t, cell=int64_t)
    cpdef int absorb(self, Pages other) except -1
    cpdef int collapse(self, int64_t amount) except -1
    cpdef int64_t lowest_index(self) noexcept
    @cython.locals(at=int64_t, cell=int64_t, place=int64_t)
    cdef int64_t index_at(self, int64_t rank) noexcept
    @cython.locals(below=int64_t, page=int64_t, at=int64_t, place=int64_t)
    cdef double position_of(self, int64_t index) noexcept
    @cython.locals(room=int64_t)
    cpdef int64_t memory_with(self, int64_t more)

cpdef int64_t memory_of(int64_t room)
