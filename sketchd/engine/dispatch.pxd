cimport cython

from sketchd.commands.declare cimport Command
from sketchd.engine.session cimport Session
from sketchd.engine.state cimport Engine
from sketchd.protocol.reply cimport Reply

cdef int _DONE, _FAILED, _REJECTED, _QUEUED
cdef dict _TABLE

@cython.locals(command=Command)
cpdef int execute(Session session, list args)
@cython.locals(command=Command, word=bytes)
cpdef Command find(Session session, list args)
@cython.locals(engine=Engine)
cpdef void admit(Session session, Command command)
@cython.locals(reply=Reply, start=Py_ssize_t, error=str)
cpdef int run(Session session, Command command)
cpdef void tell_refused(Session session, Command command, str error)
cdef void _enqueue(Session session, Command command)
@cython.locals(command=Command)
cdef void _reject(Session session, str error)
