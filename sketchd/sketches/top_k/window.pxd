cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.slices cimport Slice
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.core.window cimport Window
from sketchd.sketches.top_k.candidates cimport Candidates
from sketchd.sketches.top_k.rows cimport Rows, leaders_of
from sketchd.sketches.top_k.structure cimport TopK, hash_at, hash_of, query_parts, row_of

cdef int64_t MAX_TOTAL, _ROW_BYTES

cdef class WindowedTopK(Window):
    cdef readonly object shape
    cdef int64_t _k, _older_size, _older_longest, _older_memory
    cdef list _live

    @cython.locals(each=Slice, older=TopK)
    cpdef int forget(self) except -1
    @cython.locals(headroom=int64_t, at=Py_ssize_t)
    cdef int write(self, Sketch sketch, Items items) except -1
    cpdef int query(self, Items items) except -1
    @cython.locals(rows=Rows)
    cpdef bint lists_at(self, Items items, Py_ssize_t at) except -1
    @cython.locals(only=TopK, head=TopK, older=TopK, rows=Rows, whole=Rows)
    cpdef Rows top_rows(self)
    cdef int64_t top_effort(self) except -1
    @cython.locals(head=TopK, older=TopK)
    cdef int64_t _scan_effort(self) except -1
    @cython.locals(head=TopK, size=int64_t, rows=int64_t)
    cdef int64_t hot_effort(self, double share) except -1
    @cython.locals(head=TopK, item_bytes=int64_t)
    cdef int64_t listing_effort(self, int64_t rows) except -1
    cdef TopK _merged_older(self)
    @cython.locals(
        head=TopK, older=TopK, tracked=Candidates, slot=int64_t, item=bytes, hashed=int64_t,
        most=int64_t, rows=Rows,
    )
    cdef Rows _rows_from(self, int64_t least)
    @cython.locals(rows=Rows, at=Py_ssize_t, tracked=Candidates, slot=int64_t, item=bytes, hashed=int64_t)
    cdef Rows _every_row(self)
    @cython.locals(only=TopK)
    cpdef Rows hot_rows(self, double share)
    @cython.locals(head=TopK)
    cdef int64_t list_length(self, int64_t more_items) except -1
    @cython.locals(growth=int64_t)
    cpdef int64_t growth(self, Items items, bint closely) except? -1
    cpdef int64_t memory(self)

@cython.locals(tracked=Candidates, least=int64_t, at=int64_t, slot=int64_t, more=int64_t)
cdef int64_t _least_sum(TopK sketch, TopK other, int64_t k) except -1
