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

    cpdef void append(self, int64_t now, int db, tuple args)
    cdef void append_span(self, int64_t now, int db, Buffer source, Py_ssize_t start, Py_ssize_t end)
    cpdef list take(self)
    cdef void _enter(self, int64_t now, int db)
    cdef void _select(self, int db)
    cdef void _close(self)
