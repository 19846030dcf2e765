cimport cython
from libc.stdint cimport int64_t, uint8_t

from sketchd cimport cpu

cdef Py_ssize_t EXAMPLES

@cython.final
cdef class Scanner:
    cdef readonly list columns, lines, faults
    cdef readonly Py_ssize_t line
    cdef bytes _delimiter, _comment
    cdef bytearray _table
    cdef list _places, _header
    cdef const uint8_t* _mark
    cdef const uint8_t* _data
    cdef int64_t* _spans
    cdef Py_ssize_t _mark_size, _size, _width, _count, _breaks, _short
    cdef bint _quotes, _spaced, _is_long, _has_doubled

    @cython.locals(at=Py_ssize_t, end=Py_ssize_t, has_damage=bint, has_comments=bint)
    cpdef Py_ssize_t scan(self, bytes text, Py_ssize_t line, bint is_whole) except -1
    @cython.locals(start=Py_ssize_t, quoted=bint)
    cdef Py_ssize_t _row(self, Py_ssize_t at) noexcept
    @cython.locals(is_short=bint, swallows=bint, index=Py_ssize_t, column=list)
    cdef bint _take(self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t line) except -1
    @cython.locals(place=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t, quoted=bint, name=bytes)
    cdef bint _is_header(self) except -1
    @cython.locals(start=Py_ssize_t, end=Py_ssize_t, cell=bytes)
    cdef bytes _cell(self, Py_ssize_t place)
    @cython.locals(full=Py_ssize_t, cells=Py_ssize_t)
    cdef bint _swallows(self, Py_ssize_t at, Py_ssize_t end) noexcept
    cdef inline Py_ssize_t _after_bare(self, Py_ssize_t at) noexcept
    cdef Py_ssize_t _after_quoted(self, Py_ssize_t at) noexcept
    cdef Py_ssize_t _line_end(self, Py_ssize_t at) noexcept
    cdef inline Py_ssize_t _next_line(self, Py_ssize_t end) noexcept
    cdef bint _is_blank(self, Py_ssize_t start, Py_ssize_t end) noexcept
    cdef inline bint _is_quote(self, Py_ssize_t at) noexcept
    cdef inline bint _is_delimiter(self, Py_ssize_t at) noexcept

cdef inline bint _is_line_end(uint8_t byte) noexcept

@cython.locals(cell=bytes)
cpdef bint are_tidy(list cells) except -1
