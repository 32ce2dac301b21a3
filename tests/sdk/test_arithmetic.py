"""Scoring arithmetic gives Go's results."""

import math

import numpy as np

from moorage.sdk.kube import round_half_up


def test_halves_round_up_and_what_is_just_below_them_does_not():
    wholes = [0, 1, 2, 3, 7, 8, 1023, 2**31, 2**51]
    halves = [whole + 0.5 for whole in wholes]
    below = [math.nextafter(half, 0) for half in halves]
    assert round_half_up(np.array(halves)).tolist() == [whole + 1 for whole in wholes]
    assert round_half_up(np.array(below + wholes)).tolist() == wholes + wholes
