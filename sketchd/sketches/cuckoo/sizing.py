"""A cuckoo filter's limits, and how large its layers must be for its capacity and error."""

from math import isqrt
from typing import NamedTuple

from sketchd.sketches.core.contract import SketchError

MAX_CAPACITY = 2**30
MAX_BUCKET_SIZE = 255
MAX_ITERATIONS = 65535
MAX_EXPANSION = 32768
MAX_LAYERS = 1024
EVEN_LAYERS = 8  # with an expansion of 1; each further one is twice as large as the last
MAX_DOUBLINGS = 40  # a filter that doubles may have this many more layers
MAX_WIDTH = 56  # of a fingerprint, in bits
MIN_ERROR = 1e-9

_FIXED_SPARE_SLOTS = 64


class Shape(NamedTuple):
    buckets: int
    width: int
    capacity: int


def check_parameters(
    capacity: int, bucket_size: int, max_iterations: int, expansion: int, error: float | None
) -> None:
    for what, number, low, high in (
        ("the capacity", capacity, 1, MAX_CAPACITY),
        ("the bucket size", bucket_size, 1, MAX_BUCKET_SIZE),
        ("the number of iterations", max_iterations, 1, MAX_ITERATIONS),
        ("the expansion", expansion, 0, MAX_EXPANSION),
    ):
        if not low <= number <= high:
            raise SketchError(f"{what} must be from {low} to {high}")
    if error is not None and not MIN_ERROR <= error < 1:
        raise SketchError(f"the error rate must be at least {MIN_ERROR} and below 1")


def load_percent(bucket_size: int) -> int:
    """How full a layer is at its capacity: well below where walks start to fail."""
    return {1: 35, 2: 80, 3: 88}.get(bucket_size, 92)


def first_shape(capacity: int, bucket_size: int, expansion: int, error: float) -> Shape:
    # A small table's luck varies more, and one that cannot grow pays for bad luck with a refusal.
    spare = 3 * isqrt(capacity) + (0 if expansion else _FIXED_SPARE_SLOTS)
    slots = capacity * 100 // load_percent(bucket_size) + spare
    buckets = 2 * (slots // (2 * bucket_size) + 1)
    return Shape(buckets, width_for(error, bucket_size, expansion, 0), capacity)


def default_error(bucket_size: int, expansion: int) -> float:
    return _full_error(bucket_size * _share(0, expansion), _narrowest(bucket_size))


def _share(index: int, expansion: int) -> int:
    """Layers get 1/2, 1/6, 1/12, … of the error, which sum to 1 and widen fingerprints slowly."""
    return (index + 1) * (index + 2) if expansion else 1


def _narrowest(bucket_size: int) -> int:
    # With one slot to a bucket, three items that look alike cannot be stored; 8 bits make many.
    return 16 if bucket_size == 1 else 8


def fingerprints(width: int) -> int:
    return 255 << width - 8


def _full_error(bucket_size: int, width: int) -> float:
    """A bound on the error of a layer with every slot taken."""
    return 2 * bucket_size / fingerprints(width)


def width_for(error: float, bucket_size: int, expansion: int, index: int) -> int:
    width = _narrowest(bucket_size)
    while _full_error(bucket_size * _share(index, expansion), width) > error:
        width += 1
    return width


def most_layers(doubles: bool) -> int:
    return MAX_LAYERS + MAX_DOUBLINGS if doubles else MAX_LAYERS
