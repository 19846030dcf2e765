from sketchd.commands.framework cimport parse
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch

cdef int _store(Call call, Sketch value) except -1
