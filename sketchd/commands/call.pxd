from libc.stdint cimport int64_t

from sketchd.protocol.reply cimport Reply
from sketchd.sketches.contract cimport Sketch

cdef list _NO_ARGS

cdef class Call:
    cdef public list args
    cdef readonly Reply reply
    cdef public int64_t now
    cdef readonly int db
    cdef public bint replaying
    cdef list _only_item

    cdef list items(self)
    cdef list only(self, bytes item)
    cdef bytes next_repeat(self, Sketch sketch)
    cdef list coming_items(self)
    cdef int forget_request(self) except -1
    cpdef Sketch find(self, object kind, Py_ssize_t index=*)
    cpdef Sketch existing(self, object kind, str missing=*, Py_ssize_t index=*)
    cpdef int reserve_for(self, Sketch sketch, list items) except -1
    cpdef int64_t room(self)
    cpdef Sketch lookup(self, bytes key)
