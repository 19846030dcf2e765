from sketchd.sketches.centroids cimport Centroids
from sketchd.sketches.contract cimport Sketch

cdef class Distribution(Sketch):
    cpdef int add_many(self, list values) except -1
    cpdef Centroids summary(self)
