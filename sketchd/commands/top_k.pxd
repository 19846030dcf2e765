from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework cimport batches, parse, windows
from sketchd.commands.framework.call cimport Call
from sketchd.protocol.reply cimport Reply
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.top_k.candidates cimport Candidates
from sketchd.sketches.top_k.rows cimport Rows, sort_leaders
from sketchd.sketches.top_k.structure cimport TopK, hash_at
from sketchd.sketches.top_k.window cimport WindowedTopK

cdef int64_t MAX_ITEM_BYTES, MAX_TOTAL, _AHEAD, _BRIEF
cdef str _MISSING, _BAD_INCREMENT

cdef Sketch _existing(Call call)
cdef int _read_increments(Items items, cpu.Int headroom) except -1
cdef bint _grow_aside(Call call, Sketch sketch, Items items) except -1
cdef int _add(Call call, cpu.Int has_amounts) except -1
cpdef int _write_leaders(TopK sketch, bint with_counts, Reply reply) except -1
cpdef int _write_top(WindowedTopK window, bint with_counts, Reply reply) except -1
cdef int _write_item(bytes item, Reply reply) except -1
