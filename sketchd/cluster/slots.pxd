cimport cython
from libc.stdint cimport uint8_t, uint16_t

from sketchd cimport cpu

cdef uint16_t* _remainders

@cython.locals(opening=Py_ssize_t, closing=Py_ssize_t, at=Py_ssize_t, crc=int)
cdef int slot_of(const uint8_t* data, Py_ssize_t start, Py_ssize_t end) noexcept
cpdef int key_slot(bytes key) except -1
