cimport cython
from libc.stdint cimport uint8_t, uint64_t

from sketchd cimport cpu
from sketchd.engine.deadlines cimport Entry
from sketchd.sketches.core cimport tables
from sketchd.sketches.core.contract cimport Sketch

cdef uint64_t _SHRUNK_FROM, _MOVED_AT_ONCE, _PLACE_BITS

@cython.final
cdef class _Table:
    cdef object _memory
    cdef uint64_t* slots
    cdef uint64_t mask

    @cython.locals(at=uint64_t)
    cdef inline uint64_t seek(self, uint64_t home, uint64_t slot) noexcept
    cdef inline void insert(self, uint64_t slot) noexcept
    @cython.locals(mask=uint64_t, at=uint64_t, slot=uint64_t)
    cdef void vacate(self, uint64_t hole) noexcept

cdef class Index:
    cdef readonly list order
    cdef public Py_ssize_t guess
    cdef _Table _table, _old
    cdef uint64_t _tag, _origin, _moved

    cpdef Entry get(self, bytes key)
    @cython.locals(table=_Table, tag=uint64_t)
    cdef int foresee(self, bytes key) except -1
    @cython.locals(entry=Entry, table=_Table, tag=uint64_t, at=uint64_t, slot=uint64_t)
    cdef Entry find(self, const uint8_t* data, Py_ssize_t start, Py_ssize_t end)
    @cython.locals(entry=Entry, table=_Table, place=uint64_t, at=uint64_t, slot=uint64_t)
    cdef Entry entry_for(self, bytes key, Sketch value)
    @cython.locals(last=Entry, slot=uint64_t, table=_Table)
    cdef int discard(self, Entry entry) except -1
    cdef int lift(self, Entry entry, Py_ssize_t place) except -1
    @cython.final
    @cython.locals(slot=uint64_t, table=_Table)
    cdef int _move(self, Entry entry, Py_ssize_t place) except -1
    @cython.final
    cdef inline _Table _table_for(self, uint64_t tag)
    @cython.final
    cdef int _resize(self, uint64_t count) except -1
    @cython.final
    @cython.locals(old=_Table, table=_Table, stop=uint64_t, slot=uint64_t, at=uint64_t)
    cdef int _move_some(self) except -1

cdef uint64_t _slot_of(Entry entry) except 0
@cython.locals(length=Py_ssize_t)
cdef bint _has_key(Entry entry, const uint8_t* data, Py_ssize_t start, Py_ssize_t end) except -1
