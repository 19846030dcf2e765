cimport cython
from libc.stdint cimport int64_t, uint8_t

from sketchd cimport cpu
from sketchd.protocol.buffer cimport Buffer
from sketchd.protocol.decoder cimport Decoder

cdef Py_ssize_t _BATCH_REQUESTS, _BATCH_BYTES, _INCOMPLETE, _NEGATIVE, _MALFORMED, _ENDLESS
cdef Py_ssize_t _MAX_ARGUMENTS, _LONGEST_REPEATED
cdef list _NO_BATCH, _NO_REQUEST

@cython.final
cdef class Framer:
    cdef public Py_ssize_t max_bulk_length
    cdef public bint unauthenticated
    cdef readonly Buffer pending
    cdef readonly Py_ssize_t start, end
    cdef Decoder _decoder
    cdef list _batch, _original
    cdef bytearray _ends_table
    cdef int64_t* _ends
    cdef Py_ssize_t _batch_index, _scanned, _searched, _line_end, _arguments_left
    cdef str _problem

    cpdef int feed(self, bytes data) except -1
    cpdef Py_ssize_t unread(self)
    @cython.locals(words=list)
    cpdef list next(self)
    @cython.locals(at=Py_ssize_t)
    cpdef bint has_repeat(self)
    @cython.locals(end=Py_ssize_t, words=list)
    cpdef list repeats(self)
    cpdef bytes next_repeat(self)
    cdef inline object _step(self)
    @cython.locals(before=Py_ssize_t)
    cdef list _read_on(self)
    cdef int _discard_read(self) except -1
    @cython.locals(most=Py_ssize_t, count=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t,
                   unstaged=Py_ssize_t, repeats=Py_ssize_t)
    cdef bint _decode_batch(self)
    @cython.locals(data=cython.p_uchar, stop=Py_ssize_t, at=Py_ssize_t, original_end=Py_ssize_t,
                   head=Py_ssize_t, tail=Py_ssize_t, longest=Py_ssize_t, staged=Buffer,
                   count=Py_ssize_t, word_end=Py_ssize_t)
    cdef Py_ssize_t _stage_repeats(
        self, Py_ssize_t unstaged, Py_ssize_t original, Py_ssize_t place, Py_ssize_t most
    ) except -1
    @cython.locals(data=cython.p_uchar, size=Py_ssize_t, longest=Py_ssize_t, at=Py_ssize_t,
                   left=Py_ssize_t, end=Py_ssize_t)
    cdef bint _scan_request(self, bint first)
    @cython.locals(at=Py_ssize_t, count=Py_ssize_t)
    cdef bint _scan_count(self, bint first)
    @cython.locals(at=Py_ssize_t, length=Py_ssize_t)
    cdef bint _explain_bulk(self, Py_ssize_t longest)
    @cython.locals(data=cython.p_uchar, stop=Py_ssize_t, at=Py_ssize_t, number=Py_ssize_t)
    cdef inline Py_ssize_t _read_length(self, Py_ssize_t start) except? -9
    cdef Py_ssize_t _classify_line(self, Py_ssize_t start) except? -9
    cdef Py_ssize_t _find_line_end(self, Py_ssize_t start) except? -9
    cdef list _read_inline(self)
    cdef bint _fail(self, str problem)

@cython.locals(length=Py_ssize_t, at=Py_ssize_t, end=Py_ssize_t)
cdef Py_ssize_t _bulk_end(
    const uint8_t* data, Py_ssize_t start, Py_ssize_t size, Py_ssize_t longest
) noexcept
cdef bint _has_three_or_four_words(const uint8_t* data, Py_ssize_t start) noexcept
@cython.locals(_=int)
cdef Py_ssize_t _skip_words(const uint8_t* data, Py_ssize_t start, int count, Py_ssize_t size) noexcept
cdef bint _is_digit(uint8_t byte) noexcept
cdef bint _is_crlf(const uint8_t* data, Py_ssize_t at) noexcept
