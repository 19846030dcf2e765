cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.window cimport Window

cdef class UnitedWindow(Window):
    cdef int64_t _fullest

    cpdef Sketch whole(self)
    cpdef int64_t whole_effort(self) except -1
    @cython.locals(whole=Sketch)
    cdef int write(self, Sketch sketch, Items items) except -1
    cdef int foresee(self, Items item) except -1
    @cython.locals(growth=int64_t)
    cpdef int64_t growth(self, Items items, bint closely) except? -1
    @cython.locals(held=int64_t)
    cpdef int64_t memory(self)

cdef int64_t _union_memory(int64_t held, int64_t fullest) noexcept
