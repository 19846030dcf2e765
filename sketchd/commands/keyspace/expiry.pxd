from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework cimport parse
from sketchd.commands.framework.call cimport Call

cdef int64_t _SECOND, _MILLISECOND

cdef int _expire(Call call, int64_t unit, int64_t since) except -1
cpdef int set_deadline(Call call, bytes key, int64_t deadline) except -1
