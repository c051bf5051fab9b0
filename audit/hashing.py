"""The keyed hash as docs/storage.md defines it, computed independently of the macros."""

import hashlib
from dataclasses import dataclass

import numpy as np

from audit.dataset import Floats, Ints

POISSON_THRESHOLDS = (12055, 24109, 30137, 32146, 32648, 32749, 32765)
PANEL_COUNT = 8


def compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def join_parts(*parts: object) -> str:
    return "".join(f"{len(part)}:{part}" for part in map(str, parts))


def compute_salt(*parts: str) -> str:
    return compute_digest(join_parts(*parts))[:32]


def compute_rounding_offsets(key: str, row_name: tuple[object, ...], cluster_count: int) -> Floats:
    """One row per cluster, with the offsets of `total`, `events` and `day_squares`."""
    prefix = compute_salt("round", key) + join_parts(*row_name)
    clusters = range(cluster_count) if cluster_count > 1 else [-1]
    digests = "".join(compute_digest(prefix + join_parts(cluster))[:24] for cluster in clusters)
    return np.asarray(np.frombuffer(bytes.fromhex(digests), ">u4").reshape(-1, 3) / 2**32)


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
    """Orders one day's new units for the reserve of the segment value `other`."""


def hash_units(unit_ids: list[str], salt: str) -> UnitHashes:
    digests = [compute_digest(salt + unit_id) for unit_id in unit_ids]
    words = np.array([int(digest[49:], 16) for digest in digests])
    return UnitHashes(digests, words & 65535, words >> 20)


def compute_unit_weights(
    key: str, digests: list[str], subset_count: int, declared_count: int
) -> Floats:
    """Poisson weights by subset and unit, in the first `subset_count` of the declared subsets."""
    salt = compute_salt("table", key)
    bucket_count = min(max(declared_count, 128), 8192)
    blocks = range((subset_count + 15) // 16)
    draws = parse_slices(
        [compute_digest(f"{salt}{bucket}:{n}") for bucket in range(bucket_count) for n in blocks], 4
    ).reshape(bucket_count, -1)
    buckets = parse_slices(digests, 2).T % bucket_count
    subsets = np.arange(subset_count)
    unit_draws = draws[buckets[subsets % PANEL_COUNT], subsets[:, None]]
    return np.searchsorted(POISSON_THRESHOLDS, unit_draws, side="right").astype(np.float64)
