cimport cython

from sketchd.engine.journal cimport Journal
from sketchd.persistence cimport records
from sketchd.server.outbox cimport Outbox

@cython.final
cdef class Committer:
    cdef public bint failing, logging
    cdef readonly list followers
    cdef Journal _journal
    cdef object _log, _call_soon
    cdef list _waiting
    cdef bint _scheduled

    cpdef void release(self, Outbox outbox)
    cpdef void schedule(self)
    @cython.locals(outbox=Outbox, waiting=list)
    cpdef void flush(self)
    cpdef void commit(self, bytes data)
    cdef void _answer(self, Outbox outbox)
