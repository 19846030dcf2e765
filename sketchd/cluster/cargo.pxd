cimport cython

from sketchd cimport cpu
from sketchd.cluster cimport slots
from sketchd.engine.deadlines cimport Entry
from sketchd.protocol.framer cimport Framer
from sketchd.protocol.request cimport Request

@cython.locals(entry=Entry)
cpdef list among(list entries, bytes flags)

@cython.final
cdef class Tail:
    cdef readonly object records
    cdef readonly Py_ssize_t size
    cdef readonly str failure
    cdef bytes _flags
    cdef set _staged
    cdef Framer _framer

    @cython.locals(request=Request, kept=list)
    cdef bytes _sift(self, bytes requests)
    @cython.locals(start=Py_ssize_t, is_long=bint, slot=int)
    cdef bint _concerns(self, Request request) except -1
