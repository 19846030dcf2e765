cimport cython

from sketchd.commands.call cimport Call
from sketchd.sketches.centroids cimport Centroids
from sketchd.sketches.distribution cimport Distribution

@cython.locals(distribution=Distribution)
cdef Centroids _summary(Call call)
cdef list _reals(Call call, str error)
@cython.locals(distribution=Distribution)
cdef void _add(Call call)
