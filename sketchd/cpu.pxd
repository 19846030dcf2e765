# The compiled twins of cpu.py, inlined into each module that cimports them.

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset
from posix.time cimport CLOCK_MONOTONIC, CLOCK_REALTIME, clock_gettime, timespec

ctypedef int64_t Int

cdef extern from *:
    """
    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    #error "sketchd's stored tables are little-endian"
    #endif
    #define sketchd_multiply_high(a, b) ((uint64_t)(((__uint128_t)(a) * (b)) >> 64))
    #define sketchd_keyed_hash(data, length) ((uint64_t)PyHash_GetFuncDef()->hash(data, length))
    """
    uint64_t sketchd_keyed_hash(const uint8_t*, Py_ssize_t)
    uint64_t sketchd_multiply_high(uint64_t, uint64_t)
    int __builtin_popcountll(uint64_t)
    int __builtin_ctzll(uint64_t)
    void __builtin_prefetch(const void*)
    void PyObject_GC_UnTrack(void*)
    double PyOS_string_to_double(const char*, char**, void*) except? -1

cdef inline bytearray zeros(Py_ssize_t size):
    cdef bytearray table = PyByteArray_FromStringAndSize(NULL, size)
    memset(PyByteArray_AS_STRING(table), 0, size)
    return table

cdef inline uint8_t* u8(object table) except? NULL:
    cdef Py_buffer exported
    PyObject_GetBuffer(table, &exported, PyBUF_WRITABLE)
    cdef uint8_t* address = <uint8_t*>exported.buf
    PyBuffer_Release(&exported)
    return address

cdef inline uint16_t* u16(object table) except? NULL:
    return <uint16_t*>u8(table)

cdef inline uint32_t* u32(object table) except? NULL:
    return <uint32_t*>u8(table)

cdef inline uint64_t* u64(object table) except? NULL:
    return <uint64_t*>u8(table)

cdef inline int64_t* i64(object table) except? NULL:
    return <int64_t*>u8(table)

cdef inline double* f64(object table) except? NULL:
    return <double*>u8(table)

cdef inline const uint8_t* view(bytes data) except NULL:
    if data is None:
        raise TypeError("expected bytes, got None")
    return <const uint8_t*>PyBytes_AS_STRING(data)

cdef inline const uint8_t* readable(object buffer) except? NULL:
    cdef Py_buffer exported
    PyObject_GetBuffer(buffer, &exported, PyBUF_SIMPLE)
    cdef const uint8_t* address = <const uint8_t*>exported.buf
    PyBuffer_Release(&exported)
    return address

cdef inline uint32_t load32(const uint8_t* source, Py_ssize_t offset) noexcept:
    cdef uint32_t word
    memcpy(&word, source + offset, 4)
    return word

cdef inline uint64_t load64(const uint8_t* source, Py_ssize_t offset) noexcept:
    cdef uint64_t word
    memcpy(&word, source + offset, 8)
    return word

cdef inline uint64_t load_short(const uint8_t* source, Py_ssize_t start, Py_ssize_t end) noexcept:
    # The loads overlap, and so need no loop.
    cdef Py_ssize_t last = end - start - 1, middle = last >> 1
    if last >= 3:
        return load32(source, start) | <uint64_t>load32(source, end - 4) << 8 * (last - 3)
    if last < 0:
        return 0
    return source[start] | source[start + middle] << 8 * middle | source[end - 1] << 8 * last

cdef inline void store(uint8_t* target, Py_ssize_t offset, uint64_t number, int size) noexcept:
    memcpy(target + offset, &number, size)

cdef inline double load_real(const uint8_t* source, Py_ssize_t offset) noexcept:
    cdef double number
    memcpy(&number, source + offset, 8)
    return number

cdef inline double real_of_bits(uint64_t bits) noexcept:
    return load_real(<const uint8_t*>&bits, 0)

cdef inline uint64_t bits_of_real(double number) noexcept:
    return load64(<const uint8_t*>&number, 0)

cdef inline void copy(
    uint8_t* target, Py_ssize_t at, const uint8_t* source, Py_ssize_t start, Py_ssize_t length
) noexcept:
    memmove(target + at, source + start, length)

cdef inline bint equal(
    const uint8_t* source, Py_ssize_t at, const uint8_t* other, Py_ssize_t other_at,
    Py_ssize_t length
) noexcept:
    if 8 <= length <= 16:  # as most keys and commands are; a call would cost more
        return not (
            load64(source, at) ^ load64(other, other_at)
            | load64(source, at + length - 8) ^ load64(other, other_at + length - 8)
        )
    if length < 8:
        return load_short(source, at, at + length) == load_short(other, other_at, other_at + length)
    return memcmp(source + at, other + other_at, length) == 0

cdef inline uint64_t keyed_hash(const uint8_t* source, Py_ssize_t start, Py_ssize_t end) noexcept:
    return sketchd_keyed_hash(source + start, end - start)

cdef inline double read_real(const uint8_t* source, Py_ssize_t start, Py_ssize_t end) except? -1:
    cdef char[64] text
    if end - start >= 64:
        return float(PyBytes_FromStringAndSize(<const char*>source + start, end - start))
    memcpy(text, source + start, end - start)
    text[end - start] = 0
    return PyOS_string_to_double(text, NULL, NULL)

cdef inline bytes extract(const uint8_t* source, Py_ssize_t start, Py_ssize_t end):
    return PyBytes_FromStringAndSize(<const char*>source + start, end - start)

cdef inline uint64_t add(uint64_t a, uint64_t b) noexcept:
    return a + b

cdef inline uint64_t multiply(uint64_t a, uint64_t b) noexcept:
    return a * b

cdef inline uint64_t multiply_high(uint64_t a, uint64_t b) noexcept:
    return sketchd_multiply_high(a, b)

cdef inline int count_ones(uint64_t word) noexcept:
    return __builtin_popcountll(word)

cdef inline int trailing_zeros(uint64_t word) noexcept:
    return __builtin_ctzll(word)

cdef inline void prefetch(const void* source, uint64_t offset) noexcept:
    __builtin_prefetch(<const char*>source + offset)

cdef inline void prefetch_object(object value) noexcept:
    __builtin_prefetch(<const char*><void*>value + 16)
    __builtin_prefetch(<const char*><void*>value + 64)

cdef inline void untrack(object container) noexcept:
    PyObject_GC_UnTrack(<void*>container)

cdef inline int64_t monotonic_ns() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1000000000 + now.tv_nsec

cdef inline int64_t unix_ms() noexcept:
    cdef timespec now
    clock_gettime(CLOCK_REALTIME, &now)
    return <int64_t>now.tv_sec * 1000 + now.tv_nsec // 1000000
