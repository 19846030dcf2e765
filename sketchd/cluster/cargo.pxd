cimport cython

from sketchd cimport cpu
from sketchd.cluster cimport slots
from sketchd.engine.deadlines cimport Entry
from sketchd.protocol.framer cimport Framer
from sketchd.protocol.request cimport Request
from sketchd.sketches.core.encoder cimport Encoder
from sketchd.storage cimport stand_ins

cdef Py_ssize_t PIECE_BYTES

@cython.locals(at=Py_ssize_t, slot=int, entry=Entry)
cpdef int weigh(list entries, Py_ssize_t start, Py_ssize_t end, bytes flags, object table) except -1
@cython.locals(at=Py_ssize_t, keys=list, key=bytes)
cpdef list keys_among(list entries, Py_ssize_t start, Py_ssize_t end, bytes flags)
@cython.locals(entry=Entry, large=Entry, key=bytes, memory=Py_ssize_t)
cdef tuple _encode_small(Encoder out, list entries, Py_ssize_t at, bytes flags, Py_ssize_t largest)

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
