cimport cython

from sketchd.commands.declare cimport Command

@cython.final
cdef class Permissions:
    cdef readonly bint unrestricted
    cdef str _user_name
    cdef bytes _commands
    cdef list _readable, _writable, _channels

    @cython.locals(patterns=list)
    cpdef void check(self, Command command, list args)

cdef bint _matches(list patterns, bytes name)
