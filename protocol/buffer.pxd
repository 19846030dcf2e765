cimport cython
from libc.stdint cimport uint8_t

from sketchd cimport cpu

cdef Py_ssize_t INITIAL_CAPACITY, IDLE_CAPACITY

cdef class Buffer:
    cdef bytearray table
    cdef uint8_t* data
    cdef readonly Py_ssize_t size, capacity

    @cython.locals(data=cython.p_uchar)
    cdef void _allocate(self, Py_ssize_t capacity)
    cdef void reserve(self, Py_ssize_t extra)
    cpdef void put(self, bytes data)
    cdef void put_span(self, const uint8_t* source, Py_ssize_t start, Py_ssize_t end)
    cpdef void truncate(self, Py_ssize_t size)
    cdef void drop_front(self, Py_ssize_t count)
    cpdef bytes take(self)
