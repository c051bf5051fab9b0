"""A/A tests on the UCI Online Retail data (Chen, Sain and Guo, 2012), from a Parquet file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import duckdb
import numpy as np

from benchmarks.calibration.populations import LinkedArm, Purchases

_PRE_PERIOD_DAYS = 182


@dataclass(frozen=True)
class RetailCustomers:
    """The customers of December 2010 to May 2011, measured from June to November."""

    units: np.ndarray
    days: np.ndarray
    amounts: np.ndarray
    day_count: int = 183

    @classmethod
    def read(cls, path: Path) -> Self:
        query = """
            select dense_rank() over (order by CustomerID) - 1 as units, days, amounts
            from (
                select
                    CustomerID,
                    InvoiceDate::date - date '2011-06-01' as days,
                    sum(Quantity * UnitPrice) as amounts
                from read_parquet(?)
                where CustomerID is not null and InvoiceDate < '2011-12-01'
                group by CustomerID, days
                qualify min(days) over (partition by CustomerID) < 0
            )
            order by units, days
        """
        return cls(**duckdb.execute(query, [str(path)]).fetchnumpy())

    def generate_arms(self, rng: np.random.Generator) -> list[LinkedArm]:
        is_treated = rng.random(self.units[-1] + 1) < 0.5
        return [self._select_arm(is_member) for is_member in (~is_treated, is_treated)]

    def _select_arm(self, is_member: np.ndarray) -> LinkedArm:
        rows, indices = is_member[self.units], is_member.cumsum() - 1
        enrollment_days = np.zeros(is_member.sum(), int)
        arm = Purchases(
            enrollment_days, indices[self.units[rows]], self.days[rows], self.amounts[rows]
        )
        return arm.measure(pre_period_days=_PRE_PERIOD_DAYS)
