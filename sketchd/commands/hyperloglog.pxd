cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.distinct cimport DistinctCounter

cdef DistinctCounter _find(Call call, bytes key)
@cython.locals(counter=DistinctCounter)
cdef object _count(Call call)
@cython.locals(key=bytes, items=list, counter=DistinctCounter)
cdef void _add(Call call)
