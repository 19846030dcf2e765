cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.slices cimport Slice
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.core.window cimport Window
from sketchd.sketches.count_min.structure cimport CountMin

cdef int64_t MAX_TOTAL, OVERFLOW

cdef class WindowedCountMin(Window):
    @cython.locals(current=CountMin, most=int64_t, at=Py_ssize_t, amount=int64_t, estimate=int64_t)
    cdef int write(self, Sketch sketch, Items items) except -1
    @cython.locals(head=CountMin)
    cpdef int64_t probes(self) except -1
    cpdef int query(self, Items items) except -1
    @cython.locals(head=CountMin, at=Py_ssize_t)
    cdef int _estimate(self, Items items, Py_ssize_t besides) except -1
    @cython.locals(at=Py_ssize_t, each=Slice, sketch=CountMin)
    cdef int64_t _add_others(self, Py_ssize_t besides, CountMin locator, int64_t estimate) except -1
    @cython.locals(head=CountMin, each=Slice, sketch=CountMin)
    cpdef int64_t falls_to(self, Items items, int64_t most) except -1
