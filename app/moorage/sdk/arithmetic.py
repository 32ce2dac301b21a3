"""Scoring arithmetic that gives Go's results, which NumPy's operators do not."""

import math
from functools import lru_cache

import numpy as np

from moorage.cluster.columns import Array, Ints
from moorage.sdk.plugin import MAX_SCORE

# Up to here a float holds part * 100 exactly, and its quotient never rounds up to a whole number.
EXACT_IN_FLOAT = 2**53 // MAX_SCORE
_SMALL = 512
# Adding 0.5 itself would round this very number up. With it, every half still reaches the whole.
_BELOW_HALF = math.nextafter(0.5, 0)


def percent(part: Array, whole: Array | int) -> Ints:
    """Return `part * 100 // whole` without overflow, for 0 <= part <= whole and whole > 0."""
    largest = whole if isinstance(whole, int) else whole.max(initial=0)
    if largest > EXACT_IN_FLOAT:
        exact: Array = part.astype(object) * MAX_SCORE // np.asarray(whole).astype(object)
        return exact.astype(np.int64)
    quotient = part.astype(float)  # Quicker than a product of two types.
    quotient *= MAX_SCORE
    quotient /= whole
    return quotient.astype(np.int64)


def round_half_up(values: Array) -> Ints:
    """Round numbers that are not negative as Go does; NumPy sends halves to the even side."""
    return (values + _BELOW_HALF).astype(np.int64)


def normalize(scores: Ints, *, reverse: bool = False) -> Ints:
    """Scale scores that are not negative so that the highest is 100, or with `reverse` 0."""
    scores = np.asarray(scores, np.int64)
    highest = int(scores[scores.view(np.uint64).argmax()]) if len(scores) else 0
    if 0 <= highest <= _SMALL:
        return _scale(highest, reverse).take(scores, mode="clip")
    scaled = percent(scores, highest) if (highest := int(scores.max())) else scores
    return MAX_SCORE - scaled if reverse else scaled


@lru_cache(maxsize=2 * _SMALL)
def _scale(highest: int, reverse: bool) -> Ints:
    scaled = percent(np.arange(highest + 1), max(highest, 1))
    return MAX_SCORE - scaled if reverse else scaled
