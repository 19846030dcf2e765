cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from sketchd.protocol.buffer cimport Buffer

cdef Py_ssize_t _LONGEST_HEADER

@cython.final
cdef class Reply(Buffer):
    cdef public bint resp3

    @cython.locals(data=cython.p_uchar, at=Py_ssize_t, end=Py_ssize_t, rest=uint64_t, higher=uint64_t)
    cdef void _header(self, uint8_t kind, int64_t number)
    cpdef void ok(self)
    cpdef void integer(self, int64_t number)
    @cython.locals(data=cython.p_uchar, at=Py_ssize_t)
    cpdef void boolean(self, bint truth)
    cpdef void bulk(self, bytes data)
    cpdef void null(self)
    cpdef void array(self, Py_ssize_t length)
