cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.counting_bloom cimport CountingBloom

@cython.locals(counting=CountingBloom)
cdef int _add_each(Call call) except -1
@cython.locals(counting=CountingBloom)
cdef int _look_up_each(Call call) except -1
