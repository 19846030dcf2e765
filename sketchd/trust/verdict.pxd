cimport cython
from libc.stdint cimport int64_t

from sketchd.trust.leases cimport Leases

cdef double _NOTICE_SECONDS

@cython.final
cdef class Verdict:
    cdef public str doubt
    cdef public bint is_primary, is_deposed, logs_every_add
    cdef public double seconds, term_ends, added_at, noticed_until
    cdef public object give_notice
    cdef readonly object stamps
    cdef readonly Leases leases
    cdef public int64_t absent, maybe, untrusted

    cpdef bint admit_add(self) except -1
