cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.sketches.core cimport hashing, tables
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.theta.sample cimport Sample, spend_at

cdef int64_t MAX_THETA, SEED, _OBJECT, _LEAST_ROOM, _SLACK

cdef class Theta(Sketch):
    cdef readonly int64_t k, theta, retained
    cdef int64_t* _slots
    cdef double _scale
    cdef int64_t _most, _room, _size, _top, _least_theta
    cdef object _table

    @cython.locals(room=int64_t, size=int64_t, at=int64_t)
    cdef int _fill(self, Sample kept, int64_t more) except -1
    @cython.locals(first=int64_t, at=int64_t, hashed=int64_t, homes=double, top=int64_t)
    cdef int _spread(self, bint is_crowded) except -1
    @cython.final
    cdef inline int64_t _home(self, int64_t hashed) noexcept
    @cython.final
    @cython.locals(at=int64_t)
    cdef inline int64_t _place_of(self, int64_t hashed) noexcept
    @cython.final
    @cython.locals(at=int64_t, end=int64_t)
    cdef bint _add(self, int64_t hashed) except -1
    @cython.final
    cdef int _drop_largest(self) except -1
    @cython.locals(at=Py_ssize_t, hashed=int64_t)
    cpdef int insert(self, Items items) except -1
    @cython.final
    @cython.locals(at=Py_ssize_t)
    cdef int _hash(self, Items items) except -1
    cdef int foresee(self, Items item) except -1
    @cython.locals(new=int64_t, at=Py_ssize_t, hashed=int64_t)
    cpdef int64_t growth(self, Items items, bint closely) except? -1
    @cython.locals(kept=Sample, at=int64_t)
    cpdef Sample sample(self)
    cpdef int64_t memory(self)

@cython.locals(room=int64_t)
cdef int64_t _room_for(int64_t count) noexcept
cdef int64_t _slots_for(int64_t room) noexcept
cpdef int64_t memory_for(int64_t count)
