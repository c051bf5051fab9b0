"""`released/history_format_1.parquet` is unlinked_survey_estimates as release 0.2.0 built it, from
`RELEASED_CASES` and then `PENDING_CASES`."""

import hashlib
from pathlib import Path

import pandas as pd
import pytest
from surveys.survey_project import DIRECT, FORCED, add_ids, make_groups

TEAMS = {**DIRECT, "segment_by": "team"}
FIRST = add_ids(make_groups((7, 20, "a"), (9, 30, "b"), (20, 50, "c"), (1, 1, "Ada Quill")), "p")
FIRST["site"], FIRST["weight"] = FIRST.index % 12, 1 + FIRST.index % 3
LATER = add_ids(make_groups((6, 40, "a"), (8, 40, "b"), (5, 40, "c")), "q").assign(site=1, weight=1)
COMPLEX = {**TEAMS, "weight_column": "weight", "cluster_column": "site", "covariates": "weight"}
RELEASED_CASES = {
    **dict.fromkeys(("same", "pending", "edited", "absent"), (TEAMS, FIRST)),
    "complex": (COMPLEX, FIRST),
    "edited_complex": (COMPLEX, FIRST),
    "low_epsilon": ({**TEAMS, **FORCED}, FIRST),
    "refused": (DIRECT, add_ids(make_groups((1, 30)), "p")),
}
PENDING_CASES = RELEASED_CASES | {"pending": (TEAMS, pd.concat([FIRST, LATER[:1]]))}
FIGURES = """
    select columns(lambda name: name not in ('status', 'history'))
    from (from survey_results union all by name from survey_comparisons
        union all by name from survey_coefficients)
    where question_id != 'absent'
    order by question_id, segment_name, segment_value, reference_value, term
"""


def test_format_1_keeps_its_figures_and_loses_its_digests(scratch_project):
    project = scratch_project
    project.run_cases(PENDING_CASES)
    path = Path(__file__).parent / "released/history_format_1.parquet"
    project.sql(f"create or replace table unlinked_survey_estimates as from '{path}'")
    digest = hashlib.blake2s(b"ada quill", digest_size=5).hexdigest()
    assert digest in str(project.sql("from unlinked_survey_estimates"))
    released = project.sql(FIGURES)

    edited = FIRST.assign(answer=FIRST.answer.mask(FIRST.index == 60, "no"))
    cases = PENDING_CASES | {
        "edited": (TEAMS, edited),
        "edited_complex": (COMPLEX, edited),
        "refused": (DIRECT, add_ids(make_groups((1, 30), (1, 1)), "p")),
    }
    del cases["absent"]
    project.run_cases(cases, "build")
    assert project.sql(FIGURES) == [pytest.approx(row) for row in released]
    stored = str(project.sql("from unlinked_survey_estimates")).lower()
    assert digest not in stored and "quill" not in stored

    both = pd.concat([FIRST, LATER])
    project.run_cases(
        {"pending": (TEAMS, both), "edited": (TEAMS, pd.concat([edited, LATER]))}
        | {"absent": (TEAMS, pd.concat([FIRST, LATER[:1]]))}
    )
    for name in ("pending", "edited"):
        assert project.get_sizes(name) == {"all": 221, "a": 40, "b": 70, "c": 90}
    assert project.get_sizes("absent") == {}
