"""The keyed hash as docs/storage.md defines it, computed independently of the macros."""

import hashlib
from dataclasses import dataclass

import numpy as np

from audit.dataset import Ints

POISSON_THRESHOLDS = (12055, 24109, 30137, 32146, 32648, 32749, 32765)
PANEL_COUNT = 8


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def compute_salt(*parts: str) -> str:
    return compute_digest("".join(f"{len(part)}:{part}" for part in parts))[:32]


def parse_slices(digests: list[str], word_count: int) -> Ints:
    """The four 15-bit slices of each of the first `word_count` words, one row per digest."""
    words = np.array(
        [[int(digest[15 * i : 15 * i + 15], 16) for i in range(word_count)] for digest in digests]
    )
    return (words[:, :, None] >> 15 * np.arange(4) & 32767).reshape(len(digests), -1)


@dataclass(frozen=True)
class UnitHashes:
    digests: list[str]
    cluster_bits: Ints
    """A unit's cluster, of K, is this modulo K."""
    rank_bits: Ints
    """Orders the units for format 2's reserve in the segment value `other`."""


def hash_units(unit_ids: list[str], key: str) -> UnitHashes:
    salt = compute_salt("unit", key)
    digests = [compute_digest(salt + unit_id) for unit_id in unit_ids]
    words = np.array([int(digest[49:], 16) for digest in digests])
    return UnitHashes(digests, words & 65535, words >> 20)


def compute_unit_weights(key: str, digests: list[str], subset_count: int) -> Ints:
    """Poisson weights by subset and unit, in an experiment that declares `subset_count`."""
    salt = compute_salt("table", key)
    bucket_count = min(max(subset_count, 128), 8192)
    blocks = range((subset_count + 15) // 16)
    draws = parse_slices(
        [compute_digest(f"{salt}{bucket}:{n}") for bucket in range(bucket_count) for n in blocks], 4
    ).reshape(bucket_count, -1)
    buckets = parse_slices(digests, 2).T % bucket_count
    subsets = np.arange(subset_count)
    unit_draws = draws[buckets[subsets % PANEL_COUNT], subsets[:, None]]
    return np.searchsorted(POISSON_THRESHOLDS, unit_draws, side="right")
