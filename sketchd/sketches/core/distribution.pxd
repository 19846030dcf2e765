cimport cython

cdef class Distribution:
    cdef readonly double total, minimum, maximum

    cdef double _value_at(self, double position)
    cdef double _position_of(self, double value)
    cdef double _sum_between(self, double start, double stop, double scale)
    cpdef double quantile(self, double share)
    cpdef double cdf(self, double value)
    @cython.locals(start=double, stop=double, scale=double, scaled_sum=double)
    cpdef double trimmed_mean(self, double low, double high)
