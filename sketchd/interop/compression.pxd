cimport cython
from libc.stdint cimport int64_t, uint8_t

from sketchd cimport cpu

cdef int64_t BLOCK_BYTES

@cython.locals(end=int64_t, size=int64_t, at=int64_t, after=int64_t, paced=int64_t, code=int,
               length=int64_t, start=int64_t, distance=int64_t)
cdef tuple _unpack_some(object packed, object table, int64_t written)
@cython.locals(start=int64_t, end=int64_t)
cdef void _repeat(uint8_t* target, int64_t at, int64_t distance, int64_t length) noexcept
