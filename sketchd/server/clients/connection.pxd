cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework.declare cimport Command
from sketchd.engine cimport dispatch, lookahead
from sketchd.engine.session cimport Session
from sketchd.protocol.framer cimport Framer
from sketchd.protocol.reply cimport Reply
from sketchd.protocol.request cimport Request
from sketchd.storage.commit cimport Committer
from sketchd.server.clients.inbox cimport Inbox
from sketchd.server.clients.outbox cimport Outbox
from sketchd.server.observe.statistics cimport Statistics

cdef int64_t _TURN_BYTES, _TURN_NS, CONGESTED_BYTES
cdef int WAITING

@cython.final
cdef class Connection:
    cdef readonly object shared
    cdef readonly int64_t id, descriptor, bytes_received, commands, connected_at, active_at
    cdef public str kind, name, library, library_version
    cdef readonly str host, address, local_address
    cdef readonly object user
    cdef readonly dict channels
    cdef public int64_t held
    cdef public bint monitoring, no_evict, no_touch
    cdef public int muted
    cdef Py_ssize_t _reply_start
    cdef readonly Session session
    cdef readonly Framer framer
    cdef readonly Inbox inbox
    cdef readonly Outbox outbox
    cdef readonly list on_close
    cdef readonly bint blocked, waiting
    cdef Committer _committer
    cdef Statistics _statistics
    cdef list _own_pushes
    cdef int64_t _queued_ended_at, _last_unsent, _over_soft_limit_at
    cdef bint _running, _yielded, _woken

    cpdef void data_received(self, bytes data)
    @cython.locals(outbox=Outbox)
    cdef inline bint _may_run(self) noexcept
    @cython.locals(reply=Reply)
    cdef int _serve(self) except -1
    @cython.locals(session=Session, framer=Framer, started=int64_t, spent=int64_t,
                   request=Request, outcome=int)
    cdef void _run_requests(self)
    @cython.locals(session=Session, ended=int64_t, took=int64_t)
    cdef inline int _conclude(self, Request request, int outcome, int64_t took_aside) except -1
    @cython.locals(ended=int64_t, took=int64_t)
    cpdef int _count_queued(self, Command command, Request request, int outcome) except -1
    @cython.locals(outbox=Outbox)
    cdef int _steer_reading(self) except -1
