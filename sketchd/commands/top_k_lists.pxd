from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework cimport windows
from sketchd.commands.framework.call cimport Call
from sketchd.commands.top_k cimport existing
from sketchd.protocol.reply cimport Reply
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.top_k.candidates cimport Candidates
from sketchd.sketches.top_k.rows cimport Rows, sort_leaders
from sketchd.sketches.top_k.structure cimport TopK
from sketchd.sketches.top_k.window cimport WindowedTopK

cdef int64_t _AHEAD, _BRIEF

cpdef int _write_leaders(TopK sketch, bint with_counts, Reply reply) except -1
cpdef int _write_top(WindowedTopK window, bint with_counts, Reply reply) except -1
cdef int _write_item(bytes item, Reply reply) except -1
