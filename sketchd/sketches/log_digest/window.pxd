from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.united cimport UnitedWindow
from sketchd.sketches.log_digest.buckets cimport Buckets
from sketchd.sketches.log_digest.structure cimport LogDigest
from sketchd.sketches.tdigest.structure cimport check_total

cdef class WindowedLogDigest(UnitedWindow):
    cdef int write(self, Sketch sketch, Items items) except -1
    cpdef Buckets summary(self)
