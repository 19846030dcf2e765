cimport cython

from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.united cimport UnitedWindow

cdef class WindowedHyperLogLog(UnitedWindow):
    @cython.locals(whole=Sketch)
    cdef int write(self, Sketch sketch, Items items) except -1
