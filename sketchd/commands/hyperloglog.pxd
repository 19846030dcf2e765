cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.distinct cimport DistinctCounter

cdef DistinctCounter _find(Call call, bytes key)
@cython.locals(counter=DistinctCounter)
cdef object _count(Call call)
@cython.locals(items=list, item=bytes, counter=DistinctCounter)
cdef int _add(Call call) except -1
@cython.locals(key=bytes, counter=DistinctCounter)
cdef int _create(Call call, list items) except -1
