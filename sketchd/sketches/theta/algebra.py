"""Union, intersection and difference. Each gives a new sketch, with its sources' largest K."""

from collections.abc import Sequence
from typing import TypeAlias

from sketchd.sketches.theta import sample
from sketchd.sketches.theta.limits import DEFAULT_K, MAX_THETA, most_hashes
from sketchd.sketches.theta.sample import Sample
from sketchd.sketches.theta.structure import Theta

Sources: TypeAlias = Sequence[Theta | None]  # None is an empty set


def largest_k(sources: Sources) -> int:
    return max([source.k for source in sources if source is not None], default=DEFAULT_K)


def _sample(source: Theta | None) -> Sample:
    return Sample(MAX_THETA, 0) if source is None else source.sample()


def _united(sources: Sources, most: int) -> Sample:
    """By halves, so that few samples are held at once, and a large one is seldom copied."""
    if len(sources) == 1:
        return _sample(sources[0])
    middle = len(sources) // 2
    halves = _united(sources[:middle], most), _united(sources[middle:], most)
    return sample.combine(*halves, sample.UNION, most)


def union(sources: Sources) -> Theta:
    k = largest_k(sources)
    return Theta(k, _united(list(dict.fromkeys(sources)), most_hashes(k)))


def intersection(sources: Sources) -> Theta:
    return _narrowed(sources, sample.INTERSECTION)


def difference(sources: Sources) -> Theta:
    """The first, less the others."""
    return _narrowed(sources, sample.DIFFERENCE)


def _narrowed(sources: Sources, keeps: int) -> Theta:
    k = largest_k(sources)
    kept = _sample(sources[0])
    for other in map(_sample, dict.fromkeys(sources[1:])):
        if kept.is_empty() or (other.is_empty() and keeps == sample.INTERSECTION):
            return Theta(k)
        kept = sample.combine(kept, other, keeps, most_hashes(k))
    return Theta(k, kept)
