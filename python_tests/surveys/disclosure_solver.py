"""Draws small surveys over several runs, and solves for answers as a reader of the results could.

The reader knows who was in each run and their segment values. The solver uses only
`survey_results`, so it also runs against earlier releases of the package.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import LinearConstraint, milp

COLUMNS = ["team", "site", "level"]
DESIGNS = [
    ({"design": "direct"}, ["yes", "no"], 0, 1),
    ({"design": "direct", "categories": "a|b|c"}, ["a", "b", "c"], 0, 1),
    ({"design": "warner", "p_sensitive": "0.99"}, ["yes", "no"], 0.01, 0.98),
]


@dataclass
class Survey:
    definition: dict
    categories: list
    baseline: float
    slope: float
    people: pd.DataFrame
    """Everyone who is ever in the survey, with their current segment values."""
    is_present: np.ndarray
    arrived_count: int = 0
    equations: list = field(default_factory=list)
    """A mask of people, an answer's index (blank is last), and how many of them gave it."""

    def advance(self, rng, has_moves=False):
        """Changes the responses or the breakdowns, and returns the next run's inputs.

        With `has_moves`, people who were already counted may change their team.
        """
        present = np.flatnonzero(self.is_present)
        arrival_count = rng.choice([0, 1, 2, 5, 9, 16]) if len(present) else rng.integers(8, 36)
        self.is_present[self.arrived_count : self.arrived_count + arrival_count] = True
        self.arrived_count += arrival_count
        match rng.integers(10) if len(present) else None:
            case 0:
                self.is_present[rng.choice(present, rng.choice([1, 4]))] = False
            case 1 if has_moves:
                self.people.loc[rng.choice(present), "team"] = "team0"
            case 2 if has_moves:
                self.people["team"] = self.people.team.replace("team1", "renamed")
            case 3 | None:
                self.definition["segment_by"] = "|".join(
                    rng.choice(COLUMNS, rng.integers(1, 4), replace=False)
                )
        return dict(self.definition), self.people[self.is_present]

    def record(self, rows):
        """Adds what this run's rows say. A pending row repeats an earlier run's."""
        for row in rows:
            if row["respondents"] is None or "pending" in row["status"]:
                continue
            mask = self.is_present.copy()
            if row["segment_name"] != "all":
                mask &= (self.people[row["segment_name"]] == row["segment_value"]).to_numpy()
            self.equations.append((mask, len(self.categories), row["blank_answers"]))
            if row["estimate_raw"] is not None:
                count = (self.baseline + self.slope * row["estimate_raw"]) * row["respondents"]
                self.equations.append((mask, self.categories.index(row["category"]), round(count)))

    def find_disclosed_people(self):
        """The people who have the same answer, or blank, in every solution of the equations."""
        if not self.equations:
            return []
        size, width = self.arrived_count, len(self.categories) + 1
        truth = np.eye(width)[pd.Categorical(self.people.answer[:size], self.categories).codes]
        matrix = np.array(
            [
                np.outer(mask[:size], np.eye(width)[index]).ravel()
                for mask, index, _ in self.equations
            ]
        )
        counts = [count for _, _, count in self.equations]
        assert list(matrix @ truth.ravel()) == counts, "a published count is wrong"
        constraints = [
            LinearConstraint(matrix, counts, counts),
            LinearConstraint(np.kron(np.eye(size), np.ones(width)), 1, 1),
        ]
        is_fixed = np.ones(size, dtype=bool)
        while is_fixed.any():
            cost = (truth * is_fixed[:, None]).ravel()
            solution = milp(cost, integrality=1, bounds=(0, 1), constraints=constraints).x
            is_same = (solution.reshape(size, width) * truth).sum(axis=1) > 0.5
            if is_same[is_fixed].all():
                break
            is_fixed &= is_same
        return list(np.flatnonzero(is_fixed))


def generate_survey(rng, run_count):
    definition, categories, baseline, slope = DESIGNS[rng.integers(len(DESIGNS))]
    size = 36 + 16 * run_count
    team = rng.integers(3, size=size)
    # Breakdowns that nearly coincide are the ones that isolate people.
    site, level = (
        np.where(rng.random(size) < rng.choice([0.1, 1]), rng.integers(3, size=size), team)
        for _ in range(2)
    )
    shares = rng.dirichlet(np.full(len(categories), 2.0), 3)
    answers = [
        rng.choice(categories, p=shares[index]) if rng.random() > 0.04 else None for index in team
    ]
    people = pd.DataFrame(
        {
            "respondent_id": [f"p{index}" for index in range(size)],
            "answer": answers,
            **{
                name: [f"{name}{index}" for index in values]
                for name, values in zip(COLUMNS, (team, site, level), strict=True)
            },
        }
    )
    return Survey(dict(definition), categories, baseline, slope, people, np.zeros(size, dtype=bool))


def publish_surveys(project, seed, survey_count, run_count, min_group_size, has_moves=False):
    rng = np.random.default_rng(seed)
    surveys = {f"q{index}": generate_survey(rng, run_count) for index in range(survey_count)}
    for _ in range(run_count):
        project.run_cases(
            {name: survey.advance(rng, has_moves) for name, survey in surveys.items()},
            min_group_size=min_group_size,
        )
        rows = project.sql("from survey_results")
        for name, survey in surveys.items():
            survey.record(row for row in rows if row["question_id"] == name)
    return surveys
