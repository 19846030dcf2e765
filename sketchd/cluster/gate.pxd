cimport cython
from libc.stdint cimport uint8_t

from sketchd cimport cpu
from sketchd.cluster cimport slots
from sketchd.commands.framework.declare cimport Command
from sketchd.engine.session cimport Session
from sketchd.engine.state cimport Gate
from sketchd.protocol.request cimport Request

cdef int _SERVED, _NO_SLOT, _SEVERAL

cdef class SlotGate(Gate):
    cdef public bint is_moving, is_primary
    cdef const uint8_t* _states
    cdef bytes _table
    cdef list _addresses

    @cython.locals(session=Session, request=Request, slot=int, own=int, index=Py_ssize_t)
    cdef int check(self, object caller, Command command) except -1
    cdef int _check_queued(self, Session session, Command command, int slot) except -1
    cdef int _check_slot(self, Session session, int slot, bint writes, bint runs_now) except -1
    cdef int _check_keyless(self, Session session, Command command) except -1

cdef inline bint _has_lapsed(Session session) noexcept
