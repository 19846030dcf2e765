cimport cython
from libc.stdint cimport int64_t

from sketchd cimport cpu
from sketchd.sketches.core cimport codec, tables
from sketchd.sketches.core.contract cimport Sketch
from sketchd.sketches.core.items cimport Items
from sketchd.sketches.core.spending cimport spend
from sketchd.sketches.tdigest cimport centroids
from sketchd.sketches.tdigest.centroids cimport Centroids, Workspace

cdef double _LARGEST
cdef int64_t _MOST_VALUES, NODE_BYTES, _OBJECTS, _MOST_COMPRESSIONS

cdef class TDigest(Sketch):
    cdef readonly int compression, buffered
    cdef public int64_t total, compressions
    cdef readonly Centroids merged
    cdef Centroids _spare, _ready
    cdef bint _spare_is_current
    cdef double* _buffer
    cdef object _buffer_table

    cpdef int64_t items(self) except -1
    cpdef int64_t counted(self) except -1
    cpdef int add_many(self, list values) except -1
    @cython.locals(at=Py_ssize_t, room=int64_t, workspace=Workspace)
    cpdef int insert(self, Items items) except -1
    @cython.locals(whole=Centroids)
    cdef int _merge(
        self, const double* values, Py_ssize_t count, Workspace workspace, Centroids target
    ) except -1
    @cython.locals(target=Centroids)
    cdef Centroids _merged_with(self, const double* values, Py_ssize_t count)
    cdef int64_t lacking(self) noexcept
    cdef int64_t compressing_effort(self) noexcept
    cdef int foresee(self, Items item) except -1
    cpdef Centroids summary(self)
    cdef int64_t summary_effort(self) noexcept
    cpdef int64_t memory(self)
    @cython.locals(twin=TDigest)
    cpdef TDigest copy(self)
    @cython.locals(at=Py_ssize_t)
    cpdef int dump(self, object out) except -1

@cython.locals(digest=TDigest, whole=Centroids)
cpdef TDigest combined(object compression, list summaries)
cdef int64_t _centroid_room(int64_t compression) noexcept
cdef int64_t _buffer_room(int64_t compression) noexcept
@cython.locals(view=Items, at=Py_ssize_t)
cpdef Items view_of(list values)
@cython.locals(at=Py_ssize_t)
cpdef int check_values(Items items, int64_t total) except -1
cpdef int check_total(int64_t total) except -1
cdef int64_t _memory(int64_t compression)
@cython.locals(digest=TDigest, mean=double, maximum=double, weight=int64_t, at=Py_ssize_t)
cpdef TDigest _load(codec.Decoder source, object version)
