"""Draws small surveys whose responses and breakdowns change between runs."""

from dataclasses import dataclass, field

import numpy as np

COLUMNS = ["team", "site", "level"]
DESIGNS = [
    ({"design": "direct"}, ["yes", "no"]),
    ({"design": "direct", "categories": "a|b|c"}, ["a", "b", "c"]),
    ({"design": "warner", "p_sensitive": "0.99"}, ["yes", "no"]),
]
CHANGES = ("remove", "return", "edit", "move", "exchange", "rename", "regroup", "shuffle")


@dataclass
class DrawnSurvey:
    """A response's `variable` names its unknown for the solver. An edit starts a new one."""

    rng: np.random.Generator
    definition: dict
    categories: list
    future: list
    present: list = field(default_factory=list)
    removed: list = field(default_factory=list)

    def advance(self):
        """Adds respondents, makes up to two other changes, and returns the next run's inputs."""
        rng, is_first = self.rng, not self.present
        arrival_count = rng.integers(8, 60) if is_first else rng.choice([0, 1, 2, 9, 16, 40])
        for change in ["regroup"] if is_first else rng.choice(CHANGES, rng.integers(3)):
            self.apply_change(change)
        self.present += self.future[:arrival_count]
        del self.future[:arrival_count]
        return dict(self.definition), [dict(row) for row in self.present]

    def apply_change(self, change):
        rng = self.rng
        chosen = [self.present[i] for i in rng.permutation(len(self.present))[: rng.choice([1, 3])]]
        match change:
            case "remove":
                self.removed += chosen
                self.present = [row for row in self.present if row not in chosen]
            case "return":
                self.present, self.removed = self.present + self.removed, []
            case "edit":
                for row in chosen:
                    row["answer"] = rng.choice([*self.categories, None])
                    row["variable"] += "'"
            case "move":
                for row in chosen:
                    name = rng.choice(COLUMNS)
                    row[name] = f"{name}{rng.integers(3)}"
            case "exchange" if chosen:
                chosen[0]["team"], chosen[-1]["team"] = chosen[-1]["team"], chosen[0]["team"]
            case "rename":
                for row in self.present + self.future:
                    row["team"] = row["team"].replace("team1", "renamed")
            case "regroup":
                names = rng.choice(COLUMNS, rng.integers(1, 4), replace=False)
                self.definition["segment_by"] = "|".join(names)
            case "shuffle":
                rng.shuffle(self.present)


def draw_survey(seed, run_count):
    """Half of the surveys have times, and a tenth have rows without ids."""
    rng = np.random.default_rng(seed)
    definition, categories = DESIGNS[rng.integers(len(DESIGNS))]
    size = 60 + 40 * run_count
    team = rng.integers(3, size=size)
    # Breakdowns that nearly coincide are the ones that isolate people.
    site, level = (
        np.where(rng.random(size) < rng.choice([0.1, 1]), rng.integers(3, size=size), team)
        for _ in range(2)
    )
    shares = rng.dirichlet(np.full(len(categories), 2.0), 3).cumsum(axis=1)
    answers = np.array(categories)[(rng.random((size, 1)) > shares[team, :-1]).sum(axis=1)]
    has_times, anonymous_share = rng.random() < 0.5, rng.choice([0, 0.2, 1], p=[0.9, 0.05, 0.05])
    responses = [
        {
            "variable": f"p{index}",
            "respondent_id": f"p{seed}-{index}" if rng.random() >= anonymous_share else None,
            "responded_at": f"{2000 + index // 12}-{1 + index % 12:02}-01" if has_times else None,
            "answer": str(answers[index]) if rng.random() > 0.04 else None,
            "team": f"team{team[index]}",
            "site": f"site{site[index]}",
            "level": f"level{level[index]}",
        }
        for index in range(size)
    ]
    return DrawnSurvey(rng, dict(definition), categories, responses)
