cimport cython
from libc.stdint cimport int64_t, uint64_t

from sketchd cimport cpu

cdef uint64_t _OCTAVE, _FIRST_NORMAL, _LAST
cdef double _UNSCALING

cpdef int64_t last_index(uint64_t step)
@cython.locals(position=uint64_t)
cpdef int64_t index_of(double magnitude, uint64_t step) noexcept
@cython.locals(start=uint64_t, end=uint64_t, is_scaled=bint, low=double, high=double, middle=double)
cpdef double value_of(uint64_t index, uint64_t step) noexcept
@cython.locals(bits=uint64_t)
cdef double _magnitude(uint64_t position, bint is_scaled) noexcept
