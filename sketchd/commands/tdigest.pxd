from sketchd cimport cpu
from sketchd.commands.framework cimport batches, parse, windows
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.distribution cimport Distribution
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.log_digest.buckets cimport Buckets
from sketchd.sketches.log_digest.structure cimport LogDigest
from sketchd.sketches.log_digest.window cimport WindowedLogDigest
from sketchd.sketches.tdigest.centroids cimport Centroids
from sketchd.sketches.tdigest.structure cimport TDigest
from sketchd.sketches.tdigest.window cimport WindowedTDigest

cdef str _MISSING

cdef Sketch _find(Call call, cpu.Int index)
cdef Sketch _existing(Call call)
cdef Distribution _summary(Call call)
cdef Items _reals(Call call, str error)
cdef int _insert(Call call, Sketch sketch, Items items) except -1
cdef TDigest _filled(Sketch sketch, cpu.Int count)
cdef int _compress_aside(Call call, TDigest digest, Items items) except -1
