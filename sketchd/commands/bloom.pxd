cimport cython

from sketchd.commands.framework cimport batches, costly
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.bloom.interface cimport Filter
from sketchd.sketches.bloom.structure cimport Bloom
from sketchd.sketches.bloom.window cimport WindowedBloom
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.trust.guard cimport refusal

cdef int ADDED

cdef inline Sketch _find(Call call)
@cython.locals(window=WindowedBloom, own=Bloom)
cdef inline Bloom _growing(Sketch bloom)
@cython.locals(growing=Bloom)
cpdef int insert(Call call, Sketch bloom, Items items) except -1
@cython.locals(growing=Bloom, at=Py_ssize_t)
cdef int _add(Call call, Items items, Sketch new) except -1
