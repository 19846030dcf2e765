# The compiled twins of hashing.py, inlined into each module that cimports them.

from libc.stdint cimport uint8_t, uint64_t

from sketchd cimport cpu

cdef inline uint64_t _rotate(uint64_t word, int by) noexcept:
    return word << by | word >> (64 - by)

cdef inline uint64_t _mix_first(uint64_t word) noexcept:
    return _rotate(word * 0x87C37B91114253D5ULL, 31) * 0x4CF5AD432745937FULL

cdef inline uint64_t _mix_second(uint64_t word) noexcept:
    return _rotate(word * 0x4CF5AD432745937FULL, 33) * 0x87C37B91114253D5ULL

cdef inline uint64_t _avalanche(uint64_t word) noexcept:
    word = (word ^ word >> 33) * 0xFF51AFD7ED558CCDULL
    word = (word ^ word >> 33) * 0xC4CEB9FE1A85EC53ULL
    return word ^ word >> 33

cdef inline void digest_into(
    uint64_t* halves, Py_ssize_t at, const uint8_t* data, Py_ssize_t start, Py_ssize_t end
) noexcept:
    seeded_into(halves, at, data, start, end, 0x9747B28CULL)

cdef inline void seeded_into(
    uint64_t* halves, Py_ssize_t at, const uint8_t* data, Py_ssize_t start, Py_ssize_t end,
    uint64_t seed,
) noexcept:
    cdef uint64_t first = seed, second = seed, length = end - start
    while end - start >= 16:
        first = (_rotate(first ^ _mix_first(cpu.load64(data, start)), 27) + second) * 5
        first += 0x52DCE729ULL
        second = (_rotate(second ^ _mix_second(cpu.load64(data, start + 8)), 31) + first) * 5
        second += 0x38495AB5ULL
        start += 16
    if end - start > 8:
        first ^= _mix_first(cpu.load64(data, start))
        second ^= _mix_second(cpu.load_short(data, start + 8, end))
    else:
        first ^= _mix_first(cpu.load_short(data, start, end))
    first = (first ^ length) + (second ^ length)
    second = _avalanche((second ^ length) + first)
    halves[2 * at] = first = _avalanche(first) + second
    halves[2 * at + 1] = second + first

cdef inline uint64_t probe(uint64_t first, uint64_t second, uint64_t index, uint64_t size) noexcept:
    cdef uint64_t mixed = first + index * (second | 1)
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    return cpu.multiply_high(mixed, size)
