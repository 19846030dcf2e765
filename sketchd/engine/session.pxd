cimport cython
from libc.stdint cimport int64_t

from sketchd.commands.call cimport Call
from sketchd.commands.declare cimport Command
from sketchd.engine.deadlines cimport Entry
from sketchd.engine.journal cimport Journal
from sketchd.engine.keyspace cimport Database
from sketchd.engine.state cimport Engine
from sketchd.protocol.buffer cimport Buffer
from sketchd.sketches.contract cimport Sketch
from sketchd.sketches.guard cimport Guard

cdef int64_t _UNLIMITED

cdef class Session(Call):
    cdef readonly Engine engine
    cdef public object client, permit, observe_queued
    cdef readonly Command command
    cdef bytes command_word
    cdef public Buffer source
    cdef public Py_ssize_t source_start, source_end
    cdef Entry target
    cdef readonly bint writing, dirty
    cdef public bint logged, wrote, queue_broken, watch_broken
    cdef public list queue
    cdef public int64_t queued_bytes
    cdef readonly dict watched

    @cython.final
    @cython.locals(databases=list)
    cdef inline Database database(self)
    @cython.final
    @cython.locals(entry=Entry)
    cdef inline Entry _entry(self, bytes key)
    @cython.locals(entry=Entry, value=Sketch, guard=Guard)
    cpdef Sketch lookup(self, bytes key)
    cpdef int64_t room(self)
    @cython.final
    cdef inline int _changed(self, bytes key) except -1
    cdef void begin_write(self) noexcept
    @cython.locals(target=Entry)
    cdef int end_write(self) except -1
    @cython.final
    @cython.locals(journal=Journal)
    cdef inline int _journal_request(self) except -1
