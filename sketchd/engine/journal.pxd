cimport cython
from libc.stdint cimport int64_t

from sketchd.protocol.buffer cimport Buffer

@cython.final
cdef class Journal:
    cdef public int64_t changes
    cdef readonly bint pending
    cdef list _closed
    cdef Buffer _open
    cdef int64_t _time
    cdef int _db

    cpdef int append(self, int64_t now, int db, tuple args) except -1
    cdef int append_span(self, int64_t now, int db, Buffer source, Py_ssize_t start, Py_ssize_t end) except -1
    cpdef list take(self)
    cdef int _enter(self, int64_t now, int db) except -1
    cdef int _select(self, int db) except -1
    cdef int _close(self) except -1
