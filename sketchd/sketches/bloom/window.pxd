cimport cython
from libc.stdint cimport int64_t, uint64_t

from sketchd cimport cpu
from sketchd.sketches.bloom.structure cimport Bloom
from sketchd.sketches.core cimport hashing
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.slices cimport Slice
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.core.window cimport Window

cdef int PRESENT, ADDED

cdef class WindowedBloom(Window):
    cdef uint64_t _bits
    cdef int64_t _outdated

    @cython.locals(written=Slice)
    cpdef int insert(self, Items items) except -1
    @cython.locals(at=Py_ssize_t, place=Py_ssize_t, last_seen=Slice)
    cdef int write(self, Sketch sketch, Items items) except -1
    @cython.locals(at=Py_ssize_t)
    cpdef int query(self, Items items) except -1
    @cython.locals(at=Py_ssize_t)
    cdef int _find(self, Items items, Py_ssize_t besides) except -1
    @cython.locals(bit=uint64_t, live=list, at=Py_ssize_t, each=Slice, bloom=Bloom)
    cdef Py_ssize_t _newest_with(self, uint64_t first, uint64_t second, Py_ssize_t besides) except -2
    cdef int foresee(self, Items item) except -1
    @cython.locals(bit=uint64_t, each=Slice, bloom=Bloom)
    cdef void prefetch(self, uint64_t first, uint64_t second) noexcept
