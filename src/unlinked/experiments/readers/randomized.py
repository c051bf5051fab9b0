"""Reads the designs of metrics whose events are randomized answers."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.definitions import RandomizedDesign
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.surveys.designs import parse_design


@dataclass(frozen=True)
class RandomizedMetric:
    design: RandomizedDesign | None
    """With the epsilon of one answer. None if there is an `error`."""
    error: str | None
    answer_counts: Floats
    """(days,): 1 until the counts prove a repeated answer, then the most that a unit can have."""

    def get_design(self, day: int) -> RandomizedDesign | None:
        """The design, with the epsilon of all of a unit's answers through `day`."""
        if self.design is None:
            return None
        return replace(self.design, epsilon=self.design.epsilon * float(self.answer_counts[day]))


def read_randomized_metrics(experiment: StoredExperiment) -> dict[str, RandomizedMetric]:
    metrics = {}
    for metric in experiment.metrics:
        if metric.design is None:
            continue
        try:
            design = _parse_metric_design(experiment, metric)
        except ValueError as error:
            message = str(error).removeprefix("unlinked: ")
            metrics[metric.metric] = RandomizedMetric(None, message, np.ones(len(experiment.days)))
        else:
            answer_counts = _count_answers(experiment, metric.parts[1])
            metrics[metric.metric] = RandomizedMetric(design, None, answer_counts)
    return metrics


def _parse_metric_design(experiment: StoredExperiment, metric: DeclaredMetric) -> RandomizedDesign:
    label = f"metric {metric.metric}"
    design = parse_design(asdict(metric), label)
    if design.slope == 0:
        raise ValueError(f"{label}: its design's answers carry no information on the truth.")
    aggregations = tuple(experiment.series[part].aggregation for part in metric.parts)
    if aggregations not in {("sum", "count"), ("event_mean", "value_count")}:
        raise ValueError(
            f"{label}: a metric with a design must be the event_mean of the answers, or their sum "
            "with their count as its denominator."
        )
    for arm in experiment.arms:
        answers = arm.moments.get((metric.metric, "outcome"))
        if answers and answers.get_value("events"):
            total, count = answers.get_value("event_total"), answers.get_value("events")
            squares = answers.get_value("event_deviations") + total**2 / count
            if not np.isclose(total, squares, rtol=1e-9):
                raise ValueError(f"{label}: some answers are neither 0 nor 1.")
    return RandomizedDesign(design.yes_if_false, design.slope, design.epsilon)


def _count_answers(experiment: StoredExperiment, count_metric: str) -> Floats:
    """A repeat shows as two answers of a unit in one batch, or as more answers than units."""
    history = experiment.history
    maximums = history.get_batch_column(count_metric, "max_unit_events").cumsum()
    answers = history.get_batch_column(count_metric, "events_attributed")
    is_repeated = (maximums > 1) | (answers.cumsum() > experiment.units)
    batch_counts = (history.get_batch_column(count_metric, "events_read") > 0).cumsum()
    # Format 1 did not record the maximums.
    upper_bounds = np.maximum(maximums, 1) * batch_counts
    mean_counts = np.ceil(answers.cumsum() / np.maximum(experiment.units, 1))
    return np.where(is_repeated.cumsum() > 0, np.maximum(upper_bounds, mean_counts), 1.0)
