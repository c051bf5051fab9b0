"""Checksums of the released ids, by which SQL tells new respondents from released ones.

An id hashes to one of `SLOT_COUNT` slots, and a partition is a range of slots. If a partition's
first `size` respondents match its checksum, its others are in no earlier batch. A respondent who is
removed breaks one partition, and the other partitions go on.
"""

import hashlib
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

SLOT_COUNT = 256

_MIN_IDS = 4
"""In a checksum, however low `min_group_size` is."""


class State(IntEnum):
    """The `state` column of `select_survey_arrivals`."""

    RELEASED = 0
    NEW = 1
    UNVERIFIED = 2
    """In a partition that doesn't match its checksum."""
    ANONYMOUS = 3
    """With neither a respondent_id nor a response_id."""


class Partition(NamedTuple):
    first_slot: int
    end_slot: int
    size: int
    checksum: str | None


class IdSum(NamedTuple):
    """The respondents who share a slot and a state."""

    slot: int
    state: int
    size: int
    hash_total: int


def update_partitions(
    partitions: Sequence[Partition], released: Sequence[IdSum], min_group_size: int
) -> list[Partition]:
    """The partitions of the ids in `released`. A partition with none of them is unverified, and
    stays as it is. Fewer than `min_group_size` ids get no checksum."""
    min_size = max(min_group_size, _MIN_IDS)
    sizes, totals = [0] * SLOT_COUNT, [0] * SLOT_COUNT
    for id_sum in released:
        sizes[id_sum.slot] += id_sum.size
        totals[id_sum.slot] += id_sum.hash_total
    if not partitions and sum(sizes) < min_size:
        return []
    updated = []
    for partition in partitions or [Partition(0, SLOT_COUNT, 0, None)]:
        if not any(sizes[partition.first_slot : partition.end_slot]):
            updated.append(partition)
            continue
        for first, end in _split_slots(partition, sizes, min_size):
            # The sum is hashed, or two copies of it would differ by the ids added between them.
            digest = hashlib.md5(str(sum(totals[first:end])).encode(), usedforsecurity=False)
            updated.append(Partition(first, end, sum(sizes[first:end]), digest.hexdigest()[:8]))
    return updated


def _split_slots(
    partition: Partition, sizes: Sequence[int], min_size: int
) -> Iterator[tuple[int, int]]:
    """As many ranges of at least `min_size` respondents as `partition` holds."""
    first, size = partition.first_slot, 0
    remaining_size = sum(sizes[first : partition.end_slot])
    for slot in range(first, partition.end_slot):
        size += sizes[slot]
        remaining_size -= sizes[slot]
        if min(size, remaining_size) >= min_size:
            yield first, slot + 1
            first, size = slot + 1, 0
    yield first, partition.end_slot
