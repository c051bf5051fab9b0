"""Analyses a group of experiments: the store's records in, the readout's rows out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from unlinked.experiments.arrays import Floats
from unlinked.experiments.domain.rows import Rows
from unlinked.experiments.domain.series import ArmSummary, ComparisonSeries
from unlinked.experiments.health.assessment import ExperimentCaveats, run_checks
from unlinked.experiments.health.findings import Finding
from unlinked.experiments.plans import list_plan_rows
from unlinked.experiments.readers.checks import Check, read_checks
from unlinked.experiments.readers.comparisons import SeriesBuilder
from unlinked.experiments.readers.declarations import DeclaredExperiment
from unlinked.experiments.readers.experiment import StoredExperiment
from unlinked.experiments.readers.fingerprints import ExperimentState
from unlinked.experiments.readers.history import History, read_histories
from unlinked.experiments.readers.inputs import Inputs
from unlinked.experiments.readers.populations import read_cluster_weights
from unlinked.experiments.readers.randomized import read_randomized_metrics
from unlinked.experiments.readers.source import SourceCounts, read_source_counts
from unlinked.experiments.tables import build_result_tables


@dataclass(frozen=True)
class Analysis:
    tables: dict[str, Rows]
    """By `unlinked_readout.kind`."""
    findings: dict[str, dict[str, Finding]]
    """By experiment_id and check."""


@dataclass(frozen=True)
class Analyzer:
    session: DuckDBPyConnection
    inputs: Inputs
    states: dict[str, ExperimentState]

    def analyze_experiments(self, experiments: list[DeclaredExperiment]) -> Analysis:
        readable_ids = [declared.experiment_id for declared in experiments if declared.is_readable]
        histories = read_histories(self.session, self.inputs, readable_ids) if readable_ids else {}
        findings: dict[str, dict[str, Finding]] = {}

        def analyze(declared: DeclaredExperiment) -> Iterator[ComparisonSeries | ArmSummary]:
            builder, findings[declared.experiment_id] = self._check(declared, histories)
            if builder:
                yield from builder.build_series()

        with np.errstate(all="ignore"):
            tables = build_result_tables(chain.from_iterable(map(analyze, experiments)))
        return Analysis(tables, findings)

    def plan_experiments(
        self, planned: list[DeclaredExperiment], experiments: list[DeclaredExperiment]
    ) -> list[dict[str, Any]]:
        """Any of `experiments` may serve as a baseline."""
        by_id = {declared.experiment_id: declared for declared in experiments}

        @cache
        def read_experiment(experiment_id: str) -> SeriesBuilder | None:
            histories = read_histories(self.session, self.inputs, [experiment_id])
            return self._check(by_id[experiment_id], histories)[0]

        with np.errstate(all="ignore"):
            return [r for e in planned for r in list_plan_rows(e, experiments, read_experiment)]

    def _check(
        self, declared: DeclaredExperiment, histories: dict[str, History]
    ) -> tuple[SeriesBuilder | None, dict[str, Finding]]:
        history = histories.get(declared.experiment_id)
        experiment = StoredExperiment(declared, history, self._source_counts) if history else None
        has_started = self.states[declared.experiment_id].has_started
        findings = run_checks(self._checks, declared, experiment, has_started)
        if experiment is None:
            return None, findings
        caveats = ExperimentCaveats(self._checks, experiment, findings)
        weights = self._cluster_weights[experiment.settings.weights]
        return SeriesBuilder(
            experiment, caveats, read_randomized_metrics(experiment), weights
        ), findings

    @cached_property
    def _checks(self) -> dict[str, Check]:
        return read_checks(self.inputs)

    @cached_property
    def _source_counts(self) -> SourceCounts:
        return read_source_counts(self.session, self.inputs)

    @cached_property
    def _cluster_weights(self) -> dict[str, Floats]:
        return read_cluster_weights(self.session, self.inputs)
