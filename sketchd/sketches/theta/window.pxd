from sketchd.sketches.core.united cimport UnitedWindow

cdef class WindowedTheta(UnitedWindow):
    pass
