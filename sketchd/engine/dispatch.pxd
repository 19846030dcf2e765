cimport cython
from libc.stdint cimport uint8_t, uint64_t

from sketchd cimport cpu
from sketchd.commands.framework.declare cimport Command
from sketchd.engine.jobs cimport Jobs
from sketchd.engine.session cimport Session
from sketchd.engine.state cimport Engine
from sketchd.protocol.framer cimport Framer
from sketchd.protocol.request cimport Request

cdef int DONE, FAILED, REJECTED, QUEUED, WAITING
cdef Py_ssize_t _QUEUED_ARGUMENT_COST, _SHORT_REPLY
cdef dict TABLE
cdef list _recent

@cython.locals(command=Command, outcome=int)
cpdef int execute(Session session, Request request) except -1
@cython.locals(jobs=Jobs, framer=Framer, queued=Command, request=Request)
cdef bint _must_wait(Session session, Command command) except -1
@cython.locals(start=Py_ssize_t, length=Py_ssize_t, place=Py_ssize_t, command=Command, word=bytes)
cpdef Command find(Session session, Request request)
cdef Py_ssize_t _place_of_name(const uint8_t* data, Py_ssize_t start, uint64_t length) noexcept
@cython.locals(command=Command, word=bytes)
cdef Command _look_up(Session session, Request request, Py_ssize_t place)
@cython.locals(engine=Engine)
cpdef int admit(Session session, Command command) except -1
@cython.locals(start=Py_ssize_t, wrote=bint, outcome=int)
cpdef int run(Session session, Command command) except -1
@cython.locals(size=Py_ssize_t, is_logged=bint)
cdef inline int _make_room(Session session, Request request) except -1
@cython.locals(error=str)
cdef int _fail(Session session, Command command, object fault, Py_ssize_t reply_start) except -1
cpdef str give_up(Session session, Command command, object fault)
cpdef str describe(Command command, object fault)
cpdef int tell_refused(Session session, Command command, object fault) except -1
cdef inline int _hold_reply(Session session, Command command) except -1
@cython.locals(request=Request, size=Py_ssize_t, index=Py_ssize_t)
cdef int _enqueue(Session session, Command command) except -1
@cython.locals(framer=Framer)
cpdef Framer take_queued(Session session)
@cython.locals(command=Command)
cdef int _reject(Session session, object fault) except -1
