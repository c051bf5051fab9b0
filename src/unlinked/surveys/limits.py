"""Limits of size, and the errors past them (docs/survey-methods.md)."""

MAX_RESPONSES = 100_000_000
MAX_COUNT_ROWS = 200_000
MAX_CELLS = 200_000
MAX_WAVES = 1_000
MAX_GROUPS = 20_000_000
MAX_CLUSTER_CELLS = 50_000_000
MAX_TERMS = 200


def validate_limit(count: int, limit: int, description: str, fix: str) -> None:
    if count > limit:
        raise ValueError(f"unlinked: the surveys have over {limit:,} {description}. {fix}")


def validate_cell_count(cell_count: int) -> None:
    validate_limit(
        cell_count,
        MAX_CELLS,
        "combinations of question, wave, category and segment values",
        "Name fewer columns in segment_by, or band their values.",
    )
