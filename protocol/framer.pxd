cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.protocol.buffer cimport Buffer

cdef Py_ssize_t _BATCH_REQUESTS, _BATCH_BYTES, _INCOMPLETE, _NEGATIVE, _MALFORMED, _ENDLESS
cdef Py_ssize_t _MAX_ARGUMENTS
cdef list _BATCH_HEADERS

@cython.final
cdef class Framer:
    cdef public Py_ssize_t max_bulk_length
    cdef public bint unauthenticated
    cdef readonly Buffer pending
    cdef readonly Py_ssize_t start, end
    cdef object _decoder
    cdef list _batch
    cdef bytearray _ends_table
    cdef int64_t* _ends
    cdef Py_ssize_t _batch_index, _scanned, _searched, _line_end, _arguments_left
    cdef str _problem

    cpdef int feed(self, bytes data) except -1
    cpdef Py_ssize_t unread(self)
    @cython.locals(before=Py_ssize_t)
    cpdef list next(self)
    cdef int _discard_read(self) except -1
    @cython.locals(most=Py_ssize_t, count=Py_ssize_t, length=Py_ssize_t)
    cdef bint _decode_batch(self)
    @cython.locals(data=cython.p_uchar, size=Py_ssize_t, longest=Py_ssize_t, at=Py_ssize_t,
                   length=Py_ssize_t)
    cdef bint _scan_request(self, bint first)
    @cython.locals(at=Py_ssize_t, count=Py_ssize_t)
    cdef bint _scan_count(self, bint first)
    cdef bint _refuse_type(self, Py_ssize_t at)
    cdef bint _refuse_length(self, Py_ssize_t length)
    @cython.locals(data=cython.p_uchar, stop=Py_ssize_t, at=Py_ssize_t, number=Py_ssize_t)
    cdef inline Py_ssize_t _read_length(self, Py_ssize_t start) except? -9
    cdef Py_ssize_t _classify_line(self, Py_ssize_t start) except? -9
    cdef Py_ssize_t _find_line_end(self, Py_ssize_t start) except? -9
    cdef list _read_inline(self)
    cdef bint _fail(self, str problem)
