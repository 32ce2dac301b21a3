"""Packing away from the event loop, so that the verbs do not wait for it."""

import asyncio
import os
import time

import anyio

from moorage.packing.bound import lower_bound
from moorage.packing.deadline import search_until
from moorage.packing.greedy import first_packing
from moorage.packing.problem import Packing, Problem


async def quick_packing(problem: Problem) -> Packing:
    """Return a first packing, which is the same each time."""
    return await anyio.to_thread.run_sync(first_packing, problem, abandon_on_cancel=True)


async def bound_of(problem: Problem) -> float:
    """Return a price that no packing can undercut."""
    return await anyio.to_thread.run_sync(lower_bound, problem, abandon_on_cancel=True)


async def best_packing(
    problem: Problem, seconds: float, start: Packing | None = None, bound: float = 0.0
) -> Packing:
    """Search for so long in another process, which is killed if the caller is cancelled."""
    arguments = problem, time.time() + seconds, start, bound
    # A process that is cancelled as it starts is never ended, so one is first started for the pool.
    await asyncio.shield(anyio.to_process.run_sync(os.getpid))
    return await anyio.to_process.run_sync(search_until, *arguments, cancellable=True)
