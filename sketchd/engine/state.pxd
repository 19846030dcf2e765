cimport cython
from libc.stdint cimport int64_t

from sketchd.engine.deadlines cimport Entry
from sketchd.engine.jobs cimport Jobs
from sketchd.engine.journal cimport Journal
from sketchd.engine.keyspace cimport Database, Keyspace
from sketchd.engine.watches cimport Watches
from sketchd.sketches.core.items cimport Items
from sketchd.trust.verdict cimport Verdict

@cython.final
cdef class Engine:
    cdef readonly object random_bytes, cursors, defaults
    cdef readonly dict dumped
    cdef readonly Keyspace keyspace
    cdef readonly Journal journal
    cdef readonly Jobs jobs
    cdef readonly Items items
    cdef readonly Verdict guards
    cdef readonly Watches watches
    cdef readonly dict error_counts
    cdef public int databases
    cdef public int64_t max_memory, max_queued_bytes, primary_epoch
    cdef public bint auto_create, loading, awaits_time
    cdef readonly tuple write_refusal, templates
    cdef dict _write_refusals
    cdef public int64_t keyspace_hits, keyspace_misses, expired_keys

    cpdef int64_t tell_time(self, int64_t unix_ms, double seconds) noexcept
    cpdef int64_t window_time(self, int64_t now) noexcept
    cpdef int touch(self, int db, bytes key) except -1
    @cython.locals(count=int64_t, db=int, database=Database, entry=Entry)
    cpdef int64_t reclaim_expired(self, int64_t now, int64_t most)
    cdef int reclaim(self, int64_t now, int db, Entry entry) except -1
