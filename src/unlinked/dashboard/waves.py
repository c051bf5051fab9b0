"""Ranks survey waves, so that the dashboard and the report list them in the same order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

from unlinked.surveys.wave_order import sort_waves


def get_wave_key(row: Mapping[str, Any]) -> tuple[str, str, str]:
    return row["survey_id"], row["question_id"], (row["wave"] or "").lower()


def rank_waves(results: Iterable[Mapping[str, Any]]) -> dict[tuple[str, ...], int]:
    """Each question's waves are sorted apart, since questions may write dates differently."""
    ranks: dict[tuple[str, ...], int] = defaultdict(int)
    for question, keys in groupby(sorted(map(get_wave_key, results)), lambda key: key[:2]):
        # Results of release 0.2.0 may have ambiguous dates.
        with suppress(ValueError):
            waves = sort_waves(key[2] for key in keys)
            ranks |= {(*question, wave): rank for rank, wave in enumerate(waves)}
    return ranks
