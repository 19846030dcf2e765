cimport cython
from libc.stdint cimport int64_t

from sketchd.commands.declare cimport Command
from sketchd.engine cimport dispatch
from sketchd.engine.session cimport Session
from sketchd.protocol.framer cimport Framer

@cython.final
cdef class Replayer:
    cdef Session _session
    cdef Framer _framer
    cdef object _on_error
    cdef readonly int64_t requests

    @cython.locals(session=Session, framer=Framer, args=list)
    cpdef int apply(self, int64_t time, bytes requests) except -1
    @cython.locals(session=Session)
    cdef int _run(self, Command command) except -1
    @cython.locals(following=list, command=Command)
    cdef list _apply_and_read_on(self, list args)

@cython.locals(word=bytes, key=bytes)
cdef bint _adds_to_same_key(list request, list first)
