"""Linear programs, solved by HiGHS. No other module knows the solver."""

import time
from dataclasses import dataclass

import numpy as np

from moorage.packing.problem import Floats


@dataclass(frozen=True)
class Solution:
    """Where the solver stopped. Unless it is optimal, the values may break constraints."""

    optimal: bool
    cost: float
    values: Floats
    """For each column."""
    duals: Floats
    """For each row, what one more unit of its demand would cost. Never negative."""


class Program:
    """Minimise `costs @ x`, with `matrix @ x >= demands` and `x >= 0`.

    It may be changed and solved again, and then resumes from its last solution.
    """

    def __init__(self, demands: Floats) -> None:
        # Imported here so that only those who ask for a plan pay for loading it.
        import highspy

        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self._set(output_flag=False, threads=1)
        self._rows = np.arange(len(demands), dtype=np.int32)
        self._endless = np.full(len(demands), np.inf)
        none = np.empty(0, np.int32)
        self._highs.addRows(len(demands), demands, self._endless, 0, none, none, np.empty(0))

    def add_columns(self, costs: Floats, columns: Floats, limits: Floats | None = None) -> None:
        """Add variables, given by column and row, each with an optional upper limit."""
        owners, rows = columns.nonzero()
        count = len(costs)
        self._highs.addCols(
            count,
            costs,
            np.zeros(count),
            np.full(count, np.inf) if limits is None else limits,
            len(rows),
            np.searchsorted(owners, np.arange(count)).astype(np.int32),
            rows.astype(np.int32),
            columns[owners, rows],
        )

    def solve(self, *, steps: int = 10**9, deadline: float = np.inf) -> Solution:
        """Solve within so many simplex steps, and before a moment of `time.monotonic`."""
        import highspy

        # The solver's clock runs on from one call to the next.
        seconds = self._highs.getRunTime() + max(deadline - time.monotonic(), 0)
        self._set(presolve="off", simplex_iteration_limit=steps, time_limit=seconds)
        self._highs.run()
        found = self._highs.getSolution()
        duals = np.array(found.row_dual) if found.dual_valid else np.zeros(len(self._rows))
        return Solution(
            self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal,
            self._highs.getObjectiveValue(),
            np.array(found.col_value),
            np.maximum(duals, 0),
        )

    def whole_bound(self, branches: int) -> float:
        """Return a cost that no solution in whole numbers undercuts, after so many branches."""
        count = self._highs.getNumCol()
        whole = np.ones(count, np.uint8)
        self._highs.changeColsIntegrality(count, np.arange(count, dtype=np.int32), whole)
        self._set(mip_max_nodes=branches, mip_rel_gap=0.0, mip_allow_restart=False)
        # These look for solutions, at a cost that the limit on branches does not cover.
        for name in ("feasibility_jump", "rins", "rens", "root_reduced_cost"):
            self._set(**{f"mip_heuristic_run_{name}": False})
        self._highs.run()
        bound = self._highs.getInfo().mip_dual_bound
        return float(bound) if np.isfinite(bound) else 0.0

    def _set(self, **options: bool | int | float | str) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
