cimport cython

from sketchd.protocol.buffer cimport Buffer

cdef list _HEADERS
cdef Py_ssize_t _LARGE

@cython.final
cdef class Decoder:
    cdef Buffer staged
    cdef object _feed, _gets
    cdef bint _interrupted

    cdef int _renew(self) except -1
    @cython.locals(values=list)
    cdef list decode(self, Py_ssize_t count, Buffer source, Py_ssize_t start, Py_ssize_t end)
