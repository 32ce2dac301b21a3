"""Pods as fluids, which may be split among nodes. This is close to the truth for small pods."""

from dataclasses import dataclass

import numpy as np

from moorage.packing.problem import Flags, Floats, Indexes
from moorage.packing.shapes import Shapes
from moorage.packing.solver import Program

FEW_TYPES = 24
"""About how many types a flow can be found for quickly."""
_CLASSES = 48
"""Into how many classes the shapes are merged."""


@dataclass(frozen=True)
class Flow:
    """The cheapest way to hold the pods as fluids."""

    nodes: Floats
    """For each type, how many nodes."""
    shares: Floats
    """By shape and type, the share of the pods that goes there."""
    rates: Floats
    """By type and resource, what one more unit of room would save."""


def cheapest_flow(
    shapes: Shapes, chosen: Indexes, counts: Indexes, kinds: Indexes, limits: Indexes
) -> Flow:
    """Return the cheapest flow of so many pods of the chosen shapes to nodes of a few types."""
    problem = shapes.problem
    types, resources = len(kinds), len(shapes.requests)
    fits, units = shapes.fitting(chosen, kinds), problem.typical_capacity()
    requests = shapes.requests.take(chosen, 1) / units[:, None]
    classes = _classes(requests, fits, counts)
    count = classes.max() + 1
    loads, may = np.zeros((count, resources)), np.zeros((count, types), bool)
    np.add.at(loads, classes, (requests * counts).T)
    np.logical_or.at(may, classes, fits)
    # A row for each class, which must flow somewhere, and one for each resource of each type.
    rows = count + np.arange(types * resources).reshape(types, resources)
    nodes = np.zeros((types, count + rows.size))
    nodes[np.arange(types)[:, None], rows] = problem.capacities[kinds] / units
    owners, homes = may.nonzero()
    flows = np.eye(count, count + rows.size)[owners]
    flows[np.arange(len(owners))[:, None], rows[homes]] = -loads[owners]
    program = Program(np.append(np.ones(count), np.zeros(rows.size)))
    program.add_columns(problem.relative_prices()[kinds], nodes, limits.astype(float))
    program.add_columns(np.zeros(len(owners)), flows)
    # Pods may be left out at a high price, so that there are rates even when room is short.
    program.add_columns(
        np.bincount(classes, counts).astype(float) * 10, np.eye(count, count + rows.size)
    )
    solution = program.solve(steps=2000)
    shares = np.zeros((count, types))
    shares[owners, homes] = solution.values[types : types + len(owners)]
    return Flow(solution.values[:types], shares[classes] * fits, solution.duals[rows] / units)


def _classes(requests: Floats, fits: Flags, counts: Indexes) -> Indexes:
    """Group shapes by their proportions and the types that they fit, halving the most varied."""
    bulk = requests.sum(axis=0) + 1e-12
    traits, weights = np.vstack([requests / bulk, fits.T / 2]), bulk * counts

    def halves(members: Indexes) -> tuple[float, Indexes, Indexes]:
        own, weight = traits.take(members, 1), weights[members]
        offsets = own - (own @ weight / weight.sum())[:, None]
        spreads = offsets**2 @ weight
        above = offsets[spreads.argmax()] > 1e-9
        return spreads.max() * (above.any() and not above.all()), members[above], members[~above]

    parts = [halves(np.arange(len(counts)))]
    while len(parts) < _CLASSES:
        widest = max(range(len(parts)), key=lambda index: parts[index][0])
        if not parts[widest][0]:
            break
        parts += map(halves, parts.pop(widest)[1:])
    classes = np.empty_like(counts)
    for index, (_, above, below) in enumerate(parts):
        classes[above] = classes[below] = index
    return classes
