cimport cython
from libc.stdint cimport int64_t, uint8_t

from sketchd cimport cpu

cdef Py_ssize_t _LARGE
cdef list _idle_readers

@cython.final
cdef class Request:
    cdef object source
    cdef const uint8_t* data
    cdef int64_t* spans
    cdef readonly Py_ssize_t start, end, count
    cdef Py_ssize_t first, _nested_at
    cdef list decoded
    cdef bytearray _table

    @cython.locals(source=bytes, at=Py_ssize_t, index=Py_ssize_t)
    cpdef int load(self, list words) except -1
    @cython.locals(inner=Request, index=Py_ssize_t, own=Py_ssize_t)
    cpdef Request nested(self, Py_ssize_t at)
    cdef void forget(self) noexcept
    cdef Py_ssize_t word_start(self, Py_ssize_t index) except -1
    cdef Py_ssize_t word_end(self, Py_ssize_t index) noexcept
    @cython.locals(start=Py_ssize_t)
    cpdef bytes word(self, Py_ssize_t index)
    @cython.locals(start=Py_ssize_t, length=Py_ssize_t)
    cdef bint word_is(self, Py_ssize_t index, bytes text) except -1
    @cython.locals(at=Py_ssize_t)
    cpdef list words(self)
