"""Solves for answers as a reader of every run's results could.

The reader knows who was in each run, their segment values, whose answer was edited, and which
respondents each change in a published row added.
"""

from collections import Counter
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp
from surveys.drawn_surveys import draw_survey
from surveys.in_process import InProcessSurvey

from unlinked.surveys.disclosure.partitions import State


class Attack(NamedTuple):
    disclosed: list
    """The responses that have the same answer, or blank, in every solution."""
    equation_count: int
    results: list
    """Each run's rows."""
    cell_counts: list
    """Each run's result of `count_cells`."""


def find_disclosed(equations, answers):
    """An equation is some variables, an answer, and how many of them gave it. `answers` has the
    true answer of each variable, which is empty text for a blank."""
    if not equations:
        return []
    variables = {name: index for index, name in enumerate(answers)}
    classes = sorted({"", *answers.values(), *(answer for _, answer, _ in equations)})
    size, width = len(variables), len(classes)
    truth = np.eye(width)[[classes.index(answer) for answer in answers.values()]]
    matrix = np.zeros((len(equations), size, width))
    for row, (members, answer, _) in enumerate(equations):
        matrix[row, [variables[name] for name in members], classes.index(answer)] = 1
    matrix, counts = matrix.reshape(len(equations), -1), [count for _, _, count in equations]
    assert list(matrix @ truth.ravel()) == counts, "a published count is wrong"
    constraints = [
        LinearConstraint(matrix, counts, counts),
        LinearConstraint(sparse.kron(sparse.eye_array(size), np.ones((1, width))), 1, 1),
    ]
    is_fixed = np.ones(size, dtype=bool)
    while is_fixed.any():
        cost = (truth * is_fixed[:, None]).ravel()
        solution = milp(cost, integrality=1, bounds=(0, 1), constraints=constraints).x
        is_same = (solution.reshape(size, width) * truth).sum(axis=1) > 0.5
        if is_same[is_fixed].all():
            break
        is_fixed &= is_same
    return [name for name, index in variables.items() if is_fixed[index]]


def read_counts(definition, rows):
    """The published people with each answer, by segment name and value."""
    baseline = 1 - float(definition.get("p_sensitive", 1))
    cells = {}
    for row in (row for row in rows if row["respondents"]):
        counts = cells.setdefault((row["segment_name"], row["segment_value"]), Counter())
        share = baseline + (1 - 2 * baseline) * row["estimate_raw"]
        counts[row["category"]], counts[""] = (
            round(share * row["respondents"]),
            row["blank_answers"],
        )
        if row["category"] == "yes":
            counts["no"] = row["respondents"] - counts["yes"]
    return cells


def count_cells(definition, responses, published, min_group_size):
    """The segment values that are large enough to publish, and the respondents in the total."""
    answered = [response for response in responses if response["answer"]]
    keys = [
        (name, value)
        for name in definition["segment_by"].split("|")
        for value, count in Counter(response[name] for response in answered).items()
        if count >= min_group_size
    ]
    total = published.get(("all", "all"), Counter())
    return Counter(
        cells=len(keys),
        withheld=sum(key not in published for key in keys),
        respondents=len(answered),
        counted=min(total.total() - total[""], len(answered)),
    )


def attack_survey(seed, run_count, min_group_size):
    survey, product = draw_survey(seed, run_count), InProcessSurvey(min_group_size)
    equations, answers, latest, results, cell_counts = [], {}, {}, [], []
    for _ in range(run_count):
        definition, responses = survey.advance()
        results.append(product.run(definition, responses))
        published = read_counts(definition, results[-1])
        cell_counts.append(count_cells(definition, responses, published, min_group_size))
        changes = {
            key: {name: count - latest.get(key, Counter())[name] for name, count in counts.items()}
            for key, counts in published.items()
            if counts != latest.get(key)
        }
        latest |= published
        batch = list(compress(responses, product.states == State.NEW))
        if sum(changes.get(("all", "all"), {}).values()) > len(batch):
            batch += compress(responses, product.states == State.ANONYMOUS)
        for (name, value), counts in changes.items():
            members = {
                r["variable"]: r["answer"] or "" for r in batch if r.get(name, "all") == value
            }
            answers |= members
            equations += [(list(members), *item) for item in counts.items()]
    return Attack(find_disclosed(equations, answers), len(equations), results, cell_counts)
