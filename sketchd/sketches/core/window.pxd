cimport cython
from libc.stdint cimport int64_t, uint64_t

from sketchd cimport cpu
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.slices cimport Slice, first_from, memory_of, total_of

cdef int64_t LARGE_TABLE, SLICE_OBJECT

@cython.final
cdef class Cache:
    cdef public object older, whole

cdef class Window(Sketch):
    cdef readonly object span
    cdef readonly tuple header
    cdef readonly list held, live
    cdef readonly Slice head
    cdef readonly int64_t total, number, aimed
    cdef readonly Py_ssize_t place
    cdef readonly Cache cache
    cdef Items recalled
    cdef int64_t _start, _end, _other_memory
    cdef bint _owns_slices
    cdef Sketch _coming

    cdef int write(self, Sketch sketch, Items items) except -1
    cpdef int64_t probes(self) except -1
    @cython.locals(twin=Window)
    cpdef Window frozen(self)
    @cython.locals(twin=Window)
    cpdef Window only(self, list held)
    @cython.locals(twin=Window)
    cdef Window _reader(self, list held, list live, Cache cache)
    cdef Py_ssize_t _first_live(self) except -1
    cdef int _select(self) except -1
    cpdef int set_time(self, int64_t now) except -1
    @cython.locals(at=Py_ssize_t)
    cpdef int aim(self, int64_t number) except -1
    @cython.locals(each=Slice)
    cpdef Sketch written(self)
    cdef Sketch _current(self)
    @cython.locals(sketch=Sketch, before=int64_t)
    cpdef int insert(self, Items items) except -1
    @cython.locals(sketch=Sketch, growth=int64_t)
    cpdef int64_t growth(self, Items items, bint closely) except? -1
    cpdef int64_t counted(self) except -1
    cdef void prefetch(self, uint64_t first, uint64_t second) noexcept
    @cython.locals(sketch=Sketch)
    cpdef int64_t memory(self)
