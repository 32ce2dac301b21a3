"""The scoring strategies. Their names here are the ones that a configuration may use."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from moorage.sdk import Ints, Mask, PluginArgs, percent
from moorage.sdk.kube import round_half_up
from moorage_plugins.node_resources.room import Amounts
from moorage_plugins.node_resources.usage import Scorer, Usage


class Point(PluginArgs):
    """A point of a scoring curve: the score of a node that is so many percent full."""

    utilization: int = Field(0, ge=0, le=100)
    score: int = Field(0, ge=0, le=10)


def _rising(shape: list[Point]) -> list[Point]:
    if not shape:
        raise ValueError("needs at least one point")
    for before, after in pairwise(shape):
        if after.utilization <= before.utilization:
            raise ValueError(
                f"utilization must rise from point to point, "
                f"but {after.utilization} follows {before.utilization}"
            )
    return shape


Shape = Annotated[list[Point], AfterValidator(_rising)]


def least_allocated(usage: Usage) -> Ints:
    """Score each node by the weighted mean share of its resources that would stay free."""
    shares = _percent(usage.spare, usage.capacity)
    return _mean(shares, usage.weights, usage.present).astype(np.int64)


def most_allocated(usage: Usage) -> Ints:
    """Score each node by the weighted mean share of its resources that would be in use."""
    shares = _percent(usage.capacity - usage.spare, usage.capacity)
    return _mean(shares, usage.weights, usage.present).astype(np.int64)


def ratio(shape: list[Point]) -> Scorer:
    """Return a scorer that reads each resource's fullness off a curve, and takes the mean."""
    curve = heights(shape).astype(float)

    def scorer(usage: Usage) -> Ints:
        scores = curve.take(_percent(usage.capacity - usage.spare, usage.capacity).astype(np.intp))
        # A resource that scores 0 drops out of the mean, weight and all.
        counted = scores > 0 if usage.present is None else (scores > 0) & usage.present
        return round_half_up(_mean(scores, usage.weights, counted))

    return scorer


STRATEGIES: dict[str, Callable[[list[Point]], Scorer]] = {
    "LeastAllocated": lambda shape: least_allocated,
    "MostAllocated": lambda shape: most_allocated,
    "RequestedToCapacityRatio": ratio,
}


def _percent(part: Amounts, whole: Amounts) -> Amounts:
    """Return `part * 100 // whole` as floats. It uses up `part`."""
    if part.dtype.kind != "f":
        return percent(part, whole).astype(float)
    part *= 100.0
    part /= whole
    np.floor(part, out=part)
    return part


def _mean(scores: Amounts, weights: tuple[int, ...], counted: Mask | None) -> Amounts:
    """Return the weighted mean, each node's over the resources that count. It uses up `scores`."""
    divisor: Any = sum(weights)
    if counted is not None or divisor != len(weights):
        shares = np.array(weights, float)[:, None]
        if counted is not None:
            shares = shares * counted
            divisor = np.maximum(shares.sum(0), 1)
        scores *= shares
    total: Amounts = scores[0]
    for index in range(1, len(weights)):
        total += scores[index]
    total /= divisor
    return total


def heights(shape: list[Point]) -> Ints:
    """Return a curve's score, on a scale of 100, at each percentage from 0 to 100."""
    return np.array([_height(shape, percentage) for percentage in range(101)], np.int64)


def _height(shape: list[Point], percentage: int) -> int:
    """Read the broken line through the points, on a scale of 100, truncating toward zero."""
    if percentage <= shape[0].utilization:
        return shape[0].score * 10
    for left, right in pairwise(shape):
        if percentage <= right.utilization:
            rise = (right.score - left.score) * 10 * (percentage - left.utilization)
            return left.score * 10 + int(rise / (right.utilization - left.utilization))
    return shape[-1].score * 10
