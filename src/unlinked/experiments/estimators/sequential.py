"""Spends alpha over the days, so that all days' intervals hold at once under any dependence."""

from collections.abc import Sequence

import numpy as np

from unlinked.experiments.arrays import Floats

_LAST_DAY_SHARE = 0.75
_INTERIM_SHARE = 0.15
_EXTENSION_SHARE = 1 - _LAST_DAY_SHARE - _INTERIM_SHARE
# An open-ended schedule spends half of its alpha in this many days.
_HALF_SPENT_DAYS = 28
# A later last day, such as 9999-12-31, stands for no end.
_MAX_LAST_DAY = 3660


def compute_alpha_shares(last_days: Sequence[int | None], day_count: int) -> Floats:
    """(day_count,): the share of alpha on each day. Days are numbered from 1.

    `last_days` holds each value that the experiment's last day has had, oldest first, and None for
    no end. Only the first was chosen without seeing results, so only it gets the large share.
    """
    days = np.arange(1.0, day_count + 1)
    planned, current = last_days[0], last_days[-1]
    if planned is None:
        shares = _compute_open_ended_shares(days)
    else:
        shares = np.where(
            days < planned,
            _INTERIM_SHARE / max(planned - 1, 1),
            _EXTENSION_SHARE / 2 * _compute_open_ended_shares(np.maximum(days - planned, 1)),
        )
        shares[days == planned] = _LAST_DAY_SHARE + (_INTERIM_SHARE if planned == 1 else 0)
        extensions = dict.fromkeys(day for day in last_days if day is not None and day > planned)
        for number, day in enumerate(extensions):
            shares[days == day] += _EXTENSION_SHARE / 2 * 0.75 * 0.25**number
    if current is not None and 1 <= current < day_count:
        # Later rows only add late events to the last day's look.
        shares[current:] = shares[current - 1]
    return shares


def compute_last_share(last_days: Sequence[int | None]) -> float:
    """The share of alpha on the current last day, or NaN if there is none."""
    last_day = last_days[-1]
    if last_day is None or last_day > _MAX_LAST_DAY:
        return np.nan
    return float(compute_alpha_shares(last_days, last_day)[-1])


def _compute_open_ended_shares(days: Floats) -> Floats:
    """They add up to 1 over all days."""
    return _HALF_SPENT_DAYS / ((days + _HALF_SPENT_DAYS - 1) * (days + _HALF_SPENT_DAYS))
