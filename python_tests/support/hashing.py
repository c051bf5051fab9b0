"""The stored format's hash, from docs/storage.md, with hashlib and no SQL."""

import hashlib
import math
from functools import cache

import numpy as np
from support.project import KEY


def hash_text(text):
    return hashlib.sha256(text.encode()).hexdigest()


def join_parts(*parts):
    return "".join(f"{len(str(part))}:{part}" for part in parts)


def compute_salt(*parts):
    return hash_text(join_parts(*parts))[:32]


def compute_unit_digest(unit_id, key=KEY, format_1_scope=()):
    """`format_1_scope` is (experiment_id, segment_name), for hash version 1."""
    return hash_text(compute_salt("unit", key, *format_1_scope) + str(unit_id))


def compute_cluster(unit_id, cluster_count, key=KEY, format_1_scope=()):
    return int(compute_unit_digest(unit_id, key, format_1_scope), 16) % cluster_count


def get_slice(digest, index):
    word = int(digest[15 * (index // 4) : 15 * (index // 4) + 15], 16)
    return (word >> 15 * (index % 4)) % 2**15


@cache
def compute_table_weight(salt, bucket, subset, kind):
    draw = get_slice(hash_text(f"{salt}{bucket}:{subset // 16}"), subset % 16)
    if kind == "half_sample":
        return int(draw >= 2**14)
    cumulative = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(7)])
    return int((draw >= (cumulative * 2**15).round()).sum())


def compute_unit_weights(unit_id, subset_count, kind="poisson", key=KEY, format_1_scope=()):
    digest, salt = compute_unit_digest(unit_id, key, format_1_scope), compute_salt("table", key)
    bucket_count = min(max(subset_count, 128), 8192)
    buckets = [get_slice(digest, panel) % bucket_count for panel in range(8)]
    return np.array(
        [compute_table_weight(salt, buckets[s % 8], s, kind) for s in range(subset_count)]
    )
