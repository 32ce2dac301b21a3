"""Full garbage collections run between tests. One can take seconds, and outlast a deadline."""

import gc

import pytest

NEVER = 2**30


@pytest.fixture(autouse=True)
def _no_full_collection():
    if gc.get_count()[2] > 20:
        gc.collect()
    gc.set_threshold(10_000, 10, NEVER)  # Anew each time, since `moorage serve` sets its own.
