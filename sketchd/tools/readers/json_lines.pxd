cimport cython
from libc.stdint cimport uint8_t

from sketchd cimport cpu

cdef uint8_t _QUOTE, _BACKSLASH, _BRACE, _BRACKET

@cython.locals(at=Py_ssize_t, last=Py_ssize_t)
cpdef bytes _text(bytes written)
cpdef bytes _object(bytes written)
