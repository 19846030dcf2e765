from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.codec cimport Decoder
from sketchd.sketches.core.contract cimport Sketch

cdef int _store(Call call, bytes key, Sketch value, int64_t deadline) except -1
