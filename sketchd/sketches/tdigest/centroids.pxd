cimport cython

from sketchd cimport cpu
from sketchd.sketches.core cimport portable, tables
from sketchd.sketches.core.distribution cimport Distribution
from sketchd.sketches.core.spending cimport spend

cdef Py_ssize_t _UNPACED

# Cython lets no final class override a method, so the hot ones are final by themselves.
cdef class Centroids(Distribution):
    cdef readonly object table
    cdef double* _nodes
    cdef readonly Py_ssize_t room, count

    cpdef void clear(self, double minimum, double maximum) noexcept
    @cython.final
    cdef bint append(self, double mean, double weight) noexcept
    @cython.final
    cdef double mean(self, Py_ssize_t index) noexcept
    @cython.final
    cdef double end(self, Py_ssize_t index) noexcept
    @cython.final
    cdef double weight(self, Py_ssize_t index) noexcept
    @cython.locals(index=Py_ssize_t, scaled_sum=double, overlap=double)
    cdef double _sum_between(self, double start, double stop, double scale)
    @cython.locals(index=Py_ssize_t, way=double)
    cdef double _value_at(self, double position)
    cdef double _position_of(self, double value)
    @cython.final
    cdef double _first_position(self, Py_ssize_t index)
    @cython.final
    cdef double _last_position(self, Py_ssize_t index)
    @cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t, number=double)
    @cython.final
    cdef Py_ssize_t _count_below(self, int field, double limit, bint or_equal) noexcept

@cython.final
cdef class Workspace:
    cdef object table, spare
    cdef Centroids whole

@cython.locals(made=Centroids)
cdef Centroids of_pairs(double minimum, double maximum, list pairs)
@cython.locals(whole=Centroids, index=Py_ssize_t, at=Py_ssize_t, values=cython.p_double)
cdef Centroids interleave(
    Centroids merged, const double* unsorted, Py_ssize_t count, Workspace workspace
)
@cython.locals(left=Centroids, right=Centroids, whole=Centroids, index=Py_ssize_t, at=Py_ssize_t)
cdef Centroids united(list parts)
@cython.locals(index=Py_ssize_t)
cdef int copy(Centroids source, Centroids target) except -1
cdef inline int _carry(Centroids source, Py_ssize_t index, Centroids target) except -1
cdef inline int _spend_at(Py_ssize_t turn) except -1
@cython.locals(run=Py_ssize_t, start=Py_ssize_t, middle=Py_ssize_t)
cdef double* _sort(double* values, double* spare, Py_ssize_t count) except NULL
@cython.locals(left=Py_ssize_t, right=Py_ssize_t, is_right=Py_ssize_t)
cdef void _merge_runs(
    const double* source, double* target, Py_ssize_t at, Py_ssize_t middle, Py_ssize_t end
) noexcept
cdef int compress(Centroids source, Centroids target, double compression) except -1
@cython.locals(
    index=Py_ssize_t, total=double, middle_limit=double, tail_limit=double, mean=double,
    weight=double, start=double, end=double, joined=double, spread=double,
)
cdef bint _join_neighbours(Centroids source, Centroids target, double compression)
cdef double _between(double low, double high, double way) noexcept
cdef double _fraction(double number, double low, double high)
