cimport cython

from sketchd.protocol.request cimport Request

@cython.final
cdef class Command:
    cdef readonly str name, group, summary, details
    cdef readonly tuple arguments
    cdef readonly object handler, plan, refused
    cdef readonly dict subcommands
    cdef readonly Py_ssize_t number, arity, first_key, last_key, key_step, numkeys_at
    cdef readonly bint write, admin, dangerous, no_auth, while_loading, no_multi, unqueued, internal
    cdef readonly bint every_key, windowed, has_defaults

    cpdef int check_arity(self, Py_ssize_t count) except -1
    @cython.locals(index=Py_ssize_t)
    cpdef Py_ssize_t next_key(self, Request request, Py_ssize_t after) except -1
