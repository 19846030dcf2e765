cimport cython
from libc.stdint cimport int64_t

from sketchd.protocol.reply cimport Reply
from sketchd.protocol.request cimport Request
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items

cdef class Call:
    cdef public Request request
    cdef readonly Reply reply
    cdef public int64_t now
    cdef readonly int db
    cdef public bint replaying, recovering
    cdef Items _items

    cpdef Py_ssize_t word_count(self)
    cpdef bytes word(self, Py_ssize_t index)
    @cython.locals(request=Request, count=Py_ssize_t)
    cpdef Items items(self, Py_ssize_t first=*, Py_ssize_t step=*)
    cdef int forget_request(self) except -1
    cpdef Sketch find(self, type kind, Py_ssize_t index=*)
    cpdef Sketch existing(self, type kind, str missing=*, Py_ssize_t index=*)
    cpdef int reserve(self, object size) except -1
    cpdef int64_t key_cost(self, bytes key) except -1
    cpdef int store(self, bytes key, Sketch value, bint keep_deadline=*) except -1
    cpdef int64_t room(self)
    cpdef object defaults(self)
    cpdef Sketch value_at(self, Py_ssize_t index)
    cpdef Sketch lookup(self, bytes key)
    cdef int foresee(self, bytes key) except -1
    cpdef bint delete(self, bytes key) except -1
    cpdef int64_t deadline(self, bytes key) except -1
    cpdef int set_deadline(self, bytes key, int64_t deadline) except -1
