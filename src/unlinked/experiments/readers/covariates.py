"""Chooses a metric's pre-period covariates."""

from unlinked.experiments.domain.definitions import WHOLE_EXPERIMENT
from unlinked.experiments.readers.declarations import DeclaredMetric
from unlinked.experiments.readers.experiment import StoredExperiment


def find_covariate_metrics(experiment: StoredExperiment) -> set[str]:
    """The valid metrics that have pre-period events."""
    return {
        metric
        for key, population in experiment.history.populations.items()
        if key.segment == WHOLE_EXPERIMENT
        for (metric, period), moment in population.moments.items()
        if period == "pre" and metric in experiment.series and moment.get_value("unit_squares")
    }


def rank_covariates(
    experiment: StoredExperiment, metric: DeclaredMetric, available: set[str]
) -> list[str]:
    """The metric's own parts, then other series of the same units, those of its events first."""
    if available.isdisjoint(metric.parts):
        return []
    others = sorted(
        (experiment.series[name] for name in available),
        key=lambda other: (other.event_names != metric.event_names, other.metric),
    )
    names = list(metric.parts)
    spec_ids = {experiment.series[name].metric_spec_id for name in names}
    has_sums = experiment.find_days_with_sums(metric.parts)
    for other in others:
        has_same_units = other.entry_offset_micros == metric.entry_offset_micros
        has_same_days = experiment.find_days_with_sums([other.metric])[has_sums].all()
        if has_same_units and has_same_days and other.metric_spec_id not in spec_ids:
            names.append(other.metric)
            spec_ids.add(other.metric_spec_id)
    return names
