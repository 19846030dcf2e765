cimport cython
from libc.stdint cimport int64_t

from sketchd.commands.framework.call cimport Call
from sketchd.commands.framework.declare cimport Command
from sketchd.engine cimport keyspace
from sketchd.engine.deadlines cimport Entry
from sketchd.engine.keyspace cimport Database
from sketchd.engine.remains cimport Remains
from sketchd.engine.state cimport Engine
from sketchd.engine.watches cimport Watch
from sketchd.protocol.buffer cimport Buffer
from sketchd.protocol.framer cimport Framer
from sketchd.protocol.request cimport Request
from sketchd.sketches.core.contract cimport Sketch
from sketchd.trust.guard cimport Guard
from sketchd.trust.leases cimport Leases

cdef int64_t UNLIMITED
cdef Remains REMAINS
cdef dict OUTWAITS
cdef object _NONE, _ANY

cdef class Permit:
    cpdef int check(self, Command command, Request request) except -1

cdef class Session(Call):
    cdef readonly Engine engine
    cdef public object client, observe_queued, wake, job
    cdef public Permit permit
    cdef readonly Command command
    cdef Entry target
    cdef Sketch _built
    cdef object _template
    cdef Py_ssize_t foreseen
    cdef readonly bint writing, began, dirty
    cdef public bint logged, wrote, queue_broken, reads_replicas
    cdef public int queued_slot
    cdef public double held_until
    cdef public list queue
    cdef readonly Buffer queued_requests
    cdef public Framer queued_framer
    cdef public int64_t queued_bytes
    cdef public Watch watch

    @cython.final
    @cython.locals(databases=list)
    cdef inline Database database(self)
    @cython.final
    cdef inline Entry _entry(self, bytes key)
    @cython.final
    cdef inline Entry _unless_expired(self, Entry entry)
    @cython.final
    @cython.locals(entry=Entry)
    cdef Entry _stored(self, bytes key)
    @cython.locals(request=Request, database=Database, at=Py_ssize_t, entry=Entry)
    cpdef Sketch value_at(self, Py_ssize_t index)
    cpdef Sketch lookup(self, bytes key)
    cdef int foresee(self, bytes key) except -1
    @cython.final
    @cython.locals(value=Sketch, guard=Guard)
    cdef inline Sketch _open(self, Entry entry, bint is_first_key)
    @cython.locals(entry=Entry)
    cpdef bint delete(self, bytes key) except -1
    cpdef int64_t deadline(self, bytes key) except -1
    @cython.locals(database=Database)
    cpdef int set_deadline(self, bytes key, int64_t deadline) except -1
    @cython.locals(engine=Engine, room=int64_t)
    cpdef int64_t room(self)
    cpdef object defaults(self)
    cpdef int64_t key_cost(self, bytes key) except -1
    @cython.locals(database=Database, entry=Entry)
    cpdef int store(self, bytes key, Sketch value, bint keep_deadline=*) except -1
    @cython.final
    cdef inline int _changing(self, bytes key) except -1
    @cython.final
    @cython.locals(leases=Leases, until=double, index=Py_ssize_t)
    cdef int outwait_leases(self, Command command) except -1
    @cython.final
    cdef void begin_write(self) noexcept
    @cython.final
    cdef bint may_have_changed(self) noexcept
    @cython.final
    @cython.locals(target=Entry)
    cdef int end_write(self) except -1
