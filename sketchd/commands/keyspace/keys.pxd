from sketchd cimport cpu
from sketchd.commands.framework.call cimport Call

cdef Py_ssize_t _FORESEEN
