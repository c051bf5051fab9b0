"""Runs the survey library without dbt. What SQL would sum and verify is computed here."""

import hashlib
import json

import numpy as np
from surveys.simulation import make_moments, make_question

from unlinked.surveys.disclosure.history import History
from unlinked.surveys.disclosure.partitions import IdSum, State
from unlinked.surveys.moments import Factor
from unlinked.surveys.results import build_results
from unlinked.surveys.waves import Responses, Wave


def compute_md5(value):
    return hashlib.md5(str(value).encode()).hexdigest()


def label_respondents(history, responses):
    """Each row's `State`, and the sums of the ids."""
    hashes = {
        row: int(compute_md5(response["respondent_id"])[:15], 16)
        for row, response in enumerate(responses)
        if response["respondent_id"]
    }
    arrivals = sorted(hashes, key=lambda row: responses[row].get("responded_at") or "")
    states = np.full(len(responses), State.ANONYMOUS)
    for first_slot, end_slot, size, checksum in history.list_partitions():
        rows = [row for row in arrivals if first_slot <= hashes[row] % 256 < end_slot]
        if checksum is None:
            candidates = [rows[: max(size - (len(responses) - len(hashes)), 0)]]
        else:
            candidates = [
                released
                for released in (rows[:size], rows[-size:])
                if compute_md5(sum(hashes[row] for row in released)).startswith(checksum)
            ]
        states[rows] = State.NEW if candidates else State.UNVERIFIED
        states[candidates[0] if candidates else []] = State.RELEASED
    return states, [IdSum(value % 256, states[row], 1, value) for row, value in hashes.items()]


class InProcessSurvey:
    """One question without waves or covariates, whose respondents answer once."""

    def __init__(self, min_group_size=10):
        self.min_group_size = min_group_size
        self.stored = History().serialize()

    @np.errstate(divide="ignore", invalid="ignore")
    def run(self, definition, responses):
        """The rows of survey_results, as dicts like `responses`. It also sets `states`."""
        names = [name for name in definition.get("segment_by", "").split("|") if name]
        question = make_question(
            definition | {"segment_by": names, "min_group_size": self.min_group_size}
        )
        history = History.deserialize(json.loads(self.stored))
        self.states, id_sums = label_respondents(history, responses)
        categories = question.least_private_design.categories
        codes = {name: index + 1 for index, name in enumerate(categories)}
        segments = {
            name: np.unique([response[name] for response in responses], return_inverse=True)
            for name in sorted(names)
        }
        moments = make_moments(
            question,
            np.array([codes.get(response["answer"], 0) for response in responses]),
            {
                name: Factor(indexes, labels.tolist())
                for name, (labels, indexes) in segments.items()
            },
            state=self.states,
        )
        wave = Wave(question, None, Responses(moments, id_sums, None), history)
        rows = [vars(row) for row in build_results(wave)]
        self.stored = wave.history.serialize()
        return rows
