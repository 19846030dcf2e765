cimport cython
from libc.stdint cimport int64_t

from sketchd.sketches.core.distribution cimport Distribution
from sketchd.sketches.log_digest.pages cimport Pages
from sketchd.sketches.log_digest.scale cimport index_of, value_of

cdef class Buckets(Distribution):
    cdef readonly double error
    cdef readonly int64_t step
    cdef public int64_t zeros
    cdef readonly Pages negative, positive

    @cython.final
    cdef int add(self, double value) except -1
    @cython.final
    cdef int _take_in(self, double least, double greatest, double count) except -1
    cpdef int absorb(self, Buckets other) except -1
    @cython.locals(side=Pages)
    cdef bint needs_page_for(self, double value) except -1
    @cython.locals(rank=int64_t)
    cdef double _value_at(self, double position)
    cdef double _within(self, double value) noexcept
    @cython.locals(index=int64_t)
    cdef double _position_of(self, double value)
    cdef double _sum_between(self, double start, double stop, double scale)
    @cython.locals(scaled_sum=double, end=double, index=int64_t, count=int64_t, overlap=double)
    cdef double _side_sum(self, Pages side, double sign, double start, double stop, double scale)
