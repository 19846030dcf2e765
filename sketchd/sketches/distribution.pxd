from sketchd.sketches.centroids cimport Centroids
from sketchd.sketches.contract cimport Sketch

cdef class Distribution(Sketch):
    cpdef void add_many(self, list values)
    cpdef Centroids summary(self)
