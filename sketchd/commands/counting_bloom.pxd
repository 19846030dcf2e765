cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.counting_bloom cimport CountingBloom

@cython.locals(counting=CountingBloom)
cdef void _add_each(Call call)
@cython.locals(counting=CountingBloom)
cdef void _look_up_each(Call call)
