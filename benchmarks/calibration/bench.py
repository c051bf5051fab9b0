"""What every part of the calibration shares: its generator, its size and its missed targets."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

type Table = Iterator[dict[str, object]]

MIN_COVERAGE = 0.94


@dataclass
class Bench:
    rng: np.random.Generator
    scale: float
    retail_path: Path | None = None
    missed_targets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def scale_count(self, count: int) -> int:
        return int(np.ceil(count * self.scale))

    def check_target(self, text: str, is_met: bool, label: str) -> str:
        """`text`, in bold and recorded if its target is missed."""
        if not is_met:
            self.missed_targets.append(f"{label}: {text}")
        return text if is_met else f"**{text}**"

    def check_coverage(self, rate: float, label: str) -> str:
        return self.check_target(f"{rate:.1%}", rate >= MIN_COVERAGE, label)


def compute_coverage(rows: pd.DataFrame, truth: object, interval: str = "ci") -> float:
    """The share of the reported intervals that hold `truth`."""
    lower, upper = rows[f"{interval}_lower"], rows[f"{interval}_upper"]
    # A repeated value's quantile has an interval of no width, which floating-point error can miss.
    is_covered = (lower - 1e-9 <= truth) & (truth <= upper + 1e-9)
    return float(is_covered[lower.notna()].mean())
