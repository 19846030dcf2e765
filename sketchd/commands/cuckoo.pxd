cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.commands.framework cimport batches, costly
from sketchd.commands.framework.call cimport Call
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.cuckoo.structure cimport Cuckoo

cdef int ADDED
cdef int64_t LARGE_TABLE, _FAULTED_BYTES

cdef Cuckoo _find(Call call)
cdef Cuckoo _existing(Call call, str missing)
cdef Cuckoo _new_filter(Call call, cpu.Int capacity)
cdef inline int _make_ready(Call call, Cuckoo target, bint is_new, Items items) except -1
@cython.locals(found=Cuckoo, target=Cuckoo, doubled=bint)
cdef int _add_one(Call call, bint only_new) except -1
@cython.locals(besides=int64_t)
cdef int64_t _job_effort(Call call, Cuckoo target, Items items, bint only_new) except -1
@cython.locals(room=int64_t, may_double=bint)
cdef object _add_in_place(Call call, Cuckoo target, Items items, bint only_new)
@cython.locals(target=Cuckoo, is_new=bint, doubled=bint, micros=int64_t)
cdef int _insert(Call call, bint only_new) except -1
