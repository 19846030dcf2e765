from libc.stdint cimport int64_t

from sketchd.sketches.contract cimport Sketch

cdef class Text(Sketch):
    cdef readonly bytes value

    cpdef int64_t memory(self)
