"""The Theta sketch: distinct counts that can be intersected."""

from sketchd.sketches.theta.limits import DEFAULT_K, MAX_K, MIN_K
from sketchd.sketches.theta.structure import Theta, standard_error

__all__ = ["DEFAULT_K", "MAX_K", "MIN_K", "Theta", "standard_error"]
