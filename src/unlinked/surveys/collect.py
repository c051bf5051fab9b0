"""The respondent's side: randomize an answer before it leaves their device."""

import math
import secrets
from collections.abc import Iterable
from random import Random

from unlinked.surveys.designs import YES_NO, Design, parse_design

_SYSTEM_RANDOM = secrets.SystemRandom()


def randomize(design: Design, truth: bool | str, *, source: Random = _SYSTEM_RANDOM) -> str:
    """The answer to send in place of `truth`: a bool, or one of the design's categories.

    The operating system's cryptographic generator is the default `source`. Pass another only to
    simulate: whoever knows its seed can undo the randomization.
    """
    if design.groups:
        raise ValueError(
            f"unlinked: {design.name} has two groups. Pass design.groups[0] for a respondent in "
            "group 1, and design.groups[1] for one in group 2."
        )
    if truth in (True, False):
        truth = YES_NO[0] if truth else YES_NO[1]
    category_names = [category.lower() for category in design.categories]
    if (name := str(truth).strip().lower()) not in category_names:
        raise ValueError(f"unlinked: the true answer must be one of {design.categories}.")
    probabilities = design.matrix[:, category_names.index(name)].tolist()
    return source.choices(design.categories, probabilities)[0]


def one_bit_report(
    values: Iterable[float],
    epsilon: float,
    value_min: float = 0.0,
    value_max: float = 1.0,
    *,
    source: Random = _SYSTEM_RANDOM,
) -> str:
    """One yes or no that stands for the mean of all a respondent's values, at one epsilon.

    Values outside the bounds count as the nearer bound.
    """
    row = {"design": "one_bit", "epsilon": epsilon, "value_min": value_min, "value_max": value_max}
    design = parse_design(row, "one_bit_report")
    numbers = [float(value) for value in values]
    if not numbers or any(map(math.isnan, numbers)):
        raise ValueError("unlinked: one_bit_report needs at least one value, and no NaN.")
    mean = math.fsum(min(max(value, value_min), value_max) for value in numbers) / len(numbers)
    bit = source.random() < (mean - value_min) / (value_max - value_min)
    return randomize(design, bit, source=source)
