"""Which bucket a magnitude falls in. It is part of the stored format.

A positive float's bits rise with its logarithm, linearly within each power of two. So a bucket is a
run of `step` bit patterns, whose ends differ by a factor of at most 1 + step/2^52, and no logarithm
is taken. Subnormal numbers are normalized first, and get buckets half as wide, as an answer among
them is rounded.
"""

from sketchd import cpu

_OCTAVE = 1 << 52
_FIRST_NORMAL = 104 << 52  # as a position
_LAST = ((2047 + 103) << 52) - 1
_UNSCALING = 2.0**-52


def step_for(error: float) -> int:
    """The margin is for rounding."""
    return int(min(2 * error / (1 - error), 1.0) * (1 - 1e-9) * 2.0**52)


def last_index(step: int) -> int:
    return _LAST // step


def index_of(magnitude: float, step: int) -> int:
    position = cpu.bits_of_real(magnitude) + _FIRST_NORMAL - _OCTAVE
    if position < _FIRST_NORMAL:
        position = 2 * (cpu.bits_of_real(magnitude / _UNSCALING) - _OCTAVE)
    return position // step


def value_of(index: int, step: int) -> float:
    """The magnitude that is nearest, in proportion, to both ends of a bucket."""
    start, end = index * step, min(index * step + step, _LAST)
    is_scaled = start < _FIRST_NORMAL
    low, high = _magnitude(start, is_scaled), _magnitude(end, is_scaled)
    middle = low * (2 / (1 + low / high))
    return middle * _UNSCALING if is_scaled else min(middle, high)


def _magnitude(position: int, is_scaled: bool) -> float:
    """Times 2^52 if it `is_scaled`, which makes any a normal number."""
    if position < _FIRST_NORMAL:
        return cpu.real_of_bits((position >> 1) + _OCTAVE)
    bits = position - _FIRST_NORMAL + _OCTAVE
    return cpu.real_of_bits(bits + 52 * _OCTAVE if is_scaled else bits)
