cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.engine cimport dispatch
from sketchd.engine.session cimport Session
from sketchd.protocol.framer cimport Framer
from sketchd.server.commit cimport Committer
from sketchd.server.outbox cimport Outbox

cdef int64_t _TURN_BYTES, _TURN_NS, _PAUSE_BYTES

@cython.final
cdef class Connection:
    cdef readonly object server
    cdef readonly int64_t id, bytes_received
    cdef public str kind
    cdef readonly Session session
    cdef readonly Framer framer
    cdef readonly Outbox outbox
    cdef readonly list on_close
    cdef readonly bint blocked
    cdef Committer _committer
    cdef bint _congested, _yielded, _reading, _input_ended

    cpdef void data_received(self, bytes data)
    cdef void _serve(self)
    @cython.locals(session=Session, framer=Framer, started=int64_t, spent=int64_t, args=list)
    cdef void _run_requests(self)
    @cython.locals(wanted=bint)
    cdef void _steer_reading(self)
