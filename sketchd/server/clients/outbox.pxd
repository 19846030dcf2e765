cimport cython
from libc.stdint cimport int64_t

from sketchd.engine.session cimport Session
from sketchd.storage.commit cimport Recipient

cdef object write
cdef Py_ssize_t _PIECE_BYTES
cdef double _NO_END

# Not final, as Cython then refuses its overriding of `answer`.
cdef class Outbox(Recipient):
    cdef readonly Session session
    cdef readonly object transport
    cdef public bint closing, closed
    cdef readonly bint congested, stalled
    cdef readonly int64_t bytes_sent, queued
    cdef public int descriptor
    cdef bint _has_buffered, _is_full, _pumping, _watching
    cdef object _is_closing, _queue, _on_change

    cdef int answer(self, bint log_is_failing) except -1
    cpdef int send(self) except -1
    cpdef int write(self, bytes data) except -1
    @cython.locals(sent=Py_ssize_t)
    cdef int _hand_over(self, object data) except -1
    cdef Py_ssize_t _write_directly(self, object data) except -1
    @cython.locals(ends=double)
    cdef inline bint _has_outlived_its_term(self) noexcept
