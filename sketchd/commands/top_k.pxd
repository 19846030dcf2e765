from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework cimport batches, parse, windows
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.top_k.candidates cimport Candidates
from sketchd.sketches.top_k.rows cimport Rows
from sketchd.sketches.top_k.structure cimport TopK, hash_at
from sketchd.sketches.top_k.window cimport WindowedTopK

cdef int64_t MAX_ITEM_BYTES, MAX_TOTAL
cdef str _MISSING, _BAD_INCREMENT

cpdef Sketch existing(Call call)
cdef int _read_increments(Items items, cpu.Int headroom) except -1
cdef bint _grow_aside(Call call, Sketch sketch, Items items) except -1
cdef int _add(Call call, cpu.Int has_amounts) except -1
