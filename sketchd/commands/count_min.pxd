from sketchd.commands.framework cimport batches, costly, parse
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.count_min.structure cimport CountMin
from sketchd.sketches.count_min.window cimport WindowedCountMin

cdef str _MISSING, _BAD_NUMBER

cdef inline Sketch _find(Call call)
cdef inline Sketch _existing(Call call)
