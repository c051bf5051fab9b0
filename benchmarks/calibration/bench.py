"""What every part of the calibration shares: its generator, its size and its missed targets."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

type Table = Iterator[dict[str, object]]

# Standard errors of simulation. A run checks some hundred rates.
_TOLERANCE = 3


@dataclass
class Bench:
    rng: np.random.Generator
    scale: float
    missed_targets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def scale_count(self, count: int) -> int:
        """An even count, since experiments alternate between the two kinds of weights."""
        return 2 * int(np.ceil(count * self.scale / 2))

    def check_target(self, text: str, is_met: bool, label: str) -> str:
        """`text`, in bold and recorded if its target is missed."""
        if not is_met:
            self.missed_targets.append(f"{label}: {text}")
        return text if is_met else f"**{text}**"

    def check_coverage(
        self,
        rows: pd.DataFrame,
        truth: object,
        label: str,
        interval: str = "ci",
        most: float = 0.95,
    ) -> str:
        """The share of intervals that hold `truth`. The target is from 95% to `most`."""
        rate = ((rows[f"{interval}_lower"] <= truth) & (truth <= rows[f"{interval}_upper"])).mean()
        margin = _TOLERANCE * np.sqrt(0.95 * 0.05 / len(rows))
        is_met = 0.95 - margin <= rate <= max(most, 0.95 + margin)
        return self.check_target(f"{rate:.1%}", is_met, label)
