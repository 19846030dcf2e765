cimport cython
from libc.stdint cimport int64_t, uint8_t

from sketchd cimport cpu

cdef Py_ssize_t _REMEMBERED, _LONGEST

@cython.final
cdef class Clock:
    cdef object _parse
    cdef dict _hours
    cdef int64_t _earliest, _latest, _last_time
    cdef bytes _last
    cdef const uint8_t* _data
    cdef Py_ssize_t _size, _end

    @cython.locals(number=int64_t, fraction=int64_t, minutes=int64_t, seconds=int64_t,
                   hour=int64_t, at=Py_ssize_t)
    cpdef object read(self, bytes cell)
    @cython.locals(rest=Py_ssize_t, hour=bytes)
    cdef int64_t _hour(self, bytes cell, Py_ssize_t start, Py_ssize_t end) except? -1
    cdef bint _is_after_hour(self, Py_ssize_t at) noexcept
    @cython.locals(thousandths=int64_t, _=Py_ssize_t)
    cdef int64_t _fraction(self, Py_ssize_t at) noexcept
    @cython.locals(number=int64_t)
    cdef int64_t _digits(self, Py_ssize_t at, Py_ssize_t most) noexcept
    cdef inline bint _is_digit(self, Py_ssize_t at) noexcept
