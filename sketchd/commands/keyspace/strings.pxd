from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.text cimport Text

cdef inline object _as_string(Sketch value)
cdef object _string(Sketch value)
cdef int _reply_string(Call call, object string) except -1
