cimport cython
from libc.stdint cimport uint8_t, uint64_t

from sketchd cimport cpu

cdef Py_ssize_t _BLOCK, _FIRST_ROOM, _LONGEST_NUMBER
cdef object _is_zeros

@cython.final
cdef class Encoder:
    cdef object _write
    cdef bint _blank
    cdef bytearray _pending
    cdef uint8_t* _bytes
    cdef Py_ssize_t _size
    cdef public object divert

    @cython.locals(name=bytes)
    cpdef int begin(self, str tag, int version=*) except -1
    cpdef int uint(self, uint64_t number) except -1
    cpdef int blob(self, object data) except -1
    cpdef int real(self, double number) except -1
    @cython.locals(length=Py_ssize_t)
    cdef void _raw(self, object data)
    @cython.locals(larger=bytearray)
    cdef inline int _reserve(self, Py_ssize_t extra) except -1
    cpdef int flush(self) except -1
