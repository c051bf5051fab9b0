"""Logistic regression of the true answer, where P(yes) = baseline + slope · expit(xβ)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, xlogy

from unlinked.surveys import limits
from unlinked.surveys.figures import RegressionFigures
from unlinked.surveys.intervals import Floats, Integers
from unlinked.surveys.moments import BLANK, CovariateGroups, Factor
from unlinked.surveys.questions import Question
from unlinked.surveys.rows import NO_INFORMATION
from unlinked.surveys.sampling import SamplingDesign, sum_by

SMALL_LEVELS = "(suppressed)"

_MISSING_NUMBERS = {BLANK, "na", "n/a", "#n/a", "nan", "null", "."}
_MAX_ITERATIONS = 100
_MAX_STEP = 4.0
_STEP_TOLERANCE = 1e-8
_CHUNK_ELEMENTS = 500_000
_SEPARATION = "no fit: separation, since the likelihood rises as a coefficient goes to infinity"


class FitError(Exception):
    """The regression has no figures. The message is its status."""


@dataclass(frozen=True)
class _Levels:
    """A categorical covariate. Code 0 is the reference level, and has no column."""

    codes: Integers
    column_count: int


class ModelMatrix:
    """The complete cases' covariates. Numbers are standardized, so tolerances need no units."""

    def __init__(self, groups: CovariateGroups, min_group_size: int) -> None:
        self.terms = ["intercept"]
        self.notes: list[str] = []
        covariates = {name: self._parse_covariate(groups, name) for name in groups.numbers}
        is_complete = np.ones(len(groups.weight), dtype=bool)
        for covariate in covariates.values():
            is_complete &= (
                covariate.codes >= 0 if isinstance(covariate, Factor) else ~np.isnan(covariate)
            )
        for name, covariate in covariates.items():
            if isinstance(covariate, Factor):
                counts = groups.respondent_count * is_complete
                covariates[name] = pooled = self._pool_levels(
                    name, covariate, counts, min_group_size
                )
                is_complete &= pooled.codes >= 0
        self.rows = np.flatnonzero(is_complete)
        self.respondent_count = int(groups.respondent_count[self.rows].sum())

        self._columns: list[Floats | _Levels] = []
        means, scales = [0.0], [1.0]
        for name, covariate in covariates.items():
            if isinstance(covariate, Factor):
                levels = covariate.labels[1:]
                self.terms += [f"{name}={level}" for level in levels]
                self._columns.append(_Levels(covariate.codes[self.rows], len(levels)))
                means += [0.0] * len(levels)
                scales += [1.0] * len(levels)
            else:
                values = covariate[self.rows]
                self.terms.append(name)
                means.append(values.mean() if len(values) else 0.0)
                scales.append(values.std() if len(values) and np.ptp(values) else 1.0)
                self._columns.append((values - means[-1]) / scales[-1])
        self._means, self._scales = np.array(means), np.array(scales)

    def _parse_covariate(self, groups: CovariateGroups, name: str) -> Floats | Factor:
        """Numbers with NaN for blanks, or levels with the code -1 for blanks."""
        numbers, texts = groups.numbers[name], groups.texts[name]
        is_number = ~np.isnan(numbers)
        if all(label.lower() in _MISSING_NUMBERS for label in texts.labels):
            return numbers
        if is_number.any():
            self.notes.append(f"{name} has text among its numbers, so it is categorical")
        values, number_codes = np.unique(numbers[is_number], return_inverse=True)
        is_blank = np.array([label == BLANK for label in texts.labels])
        codes = np.where(is_blank[texts.codes], -1, texts.codes)
        codes[is_number] = len(texts.labels) + number_codes
        return Factor(codes, [*texts.labels, *(f"{value:.15g}" for value in values)])

    def _pool_levels(
        self, name: str, factor: Factor, counts: Integers, min_group_size: int
    ) -> Factor:
        """Puts the largest level first, and pools those below `min_group_size`."""
        sizes = sum_by(factor.codes + 1, counts, len(factor.labels) + 1)[1:]
        kept = np.flatnonzero(sizes >= min_group_size)
        kept = np.concatenate([kept[kept == sizes.argmax()], kept[kept != sizes.argmax()]])
        labels = [factor.labels[index] for index in kept.tolist()]
        # The extra entry maps the code -1 to itself.
        new_codes = np.full(len(sizes) + 1, -1)
        pooled_size = sizes.sum() - sizes[kept].sum()
        if pooled_size >= min_group_size:
            new_codes[:-1] = len(labels)
            labels.append(SMALL_LEVELS)
        elif pooled_size:
            self.notes.append(
                f"values of {name} with fewer than {min_group_size} respondents are left out"
            )
        new_codes[kept] = np.arange(len(kept))
        return Factor(new_codes[factor.codes], labels)

    def iterate_chunks(self) -> Iterator[tuple[slice, Floats]]:
        """Dense blocks of rows, so that memory doesn't grow with rows times terms."""
        chunk_size = _CHUNK_ELEMENTS // len(self.terms)
        for start in range(0, len(self.rows), chunk_size):
            rows = slice(start, start + chunk_size)
            blocks: list[NDArray[np.generic]] = [np.ones((1, len(self.rows[rows])))]
            for column in self._columns:
                if isinstance(column, _Levels):
                    blocks.append(
                        np.arange(1, column.column_count + 1)[:, None] == column.codes[rows]
                    )
                else:
                    blocks.append(column[None, rows])
            yield rows, np.concatenate(blocks, dtype=float).T

    @property
    def unscaling(self) -> Floats:
        """The matrix that takes coefficients back to the covariates' own units."""
        matrix = np.diag(1 / self._scales)
        matrix[0] -= self._means / self._scales
        return matrix


class _Evaluation(NamedTuple):
    log_likelihood: float
    gradient: Floats
    information: Floats


class _Likelihood:
    def __init__(self, groups: CovariateGroups, matrix: ModelMatrix) -> None:
        self.matrix = matrix
        self.yes_share = groups.yes_share[matrix.rows]
        self.baseline = groups.mean_baseline[matrix.rows]
        self.slope = groups.mean_slope[matrix.rows]
        self.weight = groups.weight[matrix.rows]

    def differentiate(
        self, rows: slice, predictor: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """One respondent's log-likelihood, score, and expected and observed information."""
        baseline, slope, yes_share = self.baseline[rows], self.slope[rows], self.yes_share[rows]
        # Clipped so that a direct question's probabilities stay above 0.
        predictor = predictor.clip(-100, 100)
        prevalence, complement = expit(predictor), expit(-predictor)
        yes_if_true = (baseline + slope).clip(0, 1)
        yes = yes_if_true * prevalence + baseline * complement
        no = (1 - yes_if_true) * prevalence + (1 - baseline) * complement
        derivative = slope * prevalence * complement
        yes_ratio, no_ratio = derivative / yes, derivative / no
        score = yes_share * yes_ratio - (1 - yes_share) * no_ratio
        observed = yes_share * yes_ratio**2 + (1 - yes_share) * no_ratio**2
        observed -= score * (complement - prevalence)
        return (
            xlogy(yes_share, yes) + xlogy(1 - yes_share, no),
            score,
            yes_ratio * no_ratio,
            observed,
        )

    def evaluate(self, coefficients: Floats, *, is_expected: bool = False) -> _Evaluation:
        size = len(coefficients)
        total, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        for rows, block in self.matrix.iterate_chunks():
            log_likelihood, score, expected, observed = self.differentiate(
                rows, block @ coefficients
            )
            weight = self.weight[rows]
            total += float(weight @ log_likelihood)
            gradient += (weight * score) @ block
            information += (block.T * (weight * (expected if is_expected else observed))) @ block
        return _Evaluation(total, gradient, information)

    def maximize(self) -> Floats:
        """Newton's method with step halving, and Fisher scoring where it is not concave."""
        coefficients = np.zeros(len(self.matrix.terms))
        current = self.evaluate(coefficients, is_expected=True)
        initial_eigenvalues = np.linalg.eigvalsh(current.information)
        if initial_eigenvalues[0] <= 1e-11 * initial_eigenvalues[-1]:
            raise FitError("no fit: a covariate is constant, or follows from the others")
        for _ in range(_MAX_ITERATIONS):
            threshold = 1e-9 * initial_eigenvalues[0] + 1e-14 * initial_eigenvalues[-1]
            if np.linalg.eigvalsh(current.information)[0] < threshold:
                current = self.evaluate(coefficients, is_expected=True)
                if np.linalg.eigvalsh(current.information)[0] < threshold:
                    raise FitError(_SEPARATION)
            step = np.linalg.solve(current.information, current.gradient)
            if abs(step).max() < _STEP_TOLERANCE:
                return np.asarray(coefficients + step)
            # The bound grows with the coefficients, so that separation shows in few iterations.
            step *= min(1, max(_MAX_STEP, abs(coefficients).max()) / abs(step).max())
            minimum = current.log_likelihood - 1e-12 * abs(current.log_likelihood)
            while (current := self.evaluate(coefficients + step)).log_likelihood < minimum:
                step /= 2
            coefficients = coefficients + step
        raise FitError(f"no fit: it did not converge in {_MAX_ITERATIONS} iterations")

    def compute_score_variance(
        self, coefficients: Floats, design: SamplingDesign, weight_squared: Floats
    ) -> Floats:
        size = len(coefficients)
        psu_totals, variance = np.zeros((len(design.psu_keys), size)), np.zeros((size, size))
        for rows, block in self.matrix.iterate_chunks():
            _, score, _, _ = self.differentiate(rows, block @ coefficients)
            psus, index = np.unique(design.psu_index[rows], return_inverse=True)
            psu_totals[psus] += sum_by(
                index, block * (self.weight[rows] * score)[:, None], len(psus)
            )
            if not design.is_clustered:
                factor = design.scale[design.stratum_index[rows]] * weight_squared[rows] * score**2
                variance += (block.T * factor) @ block
        if design.is_clustered:
            variance = (psu_totals.T * design.scale[design.psu_stratum]) @ psu_totals
        stratum_totals = sum_by(design.psu_stratum, psu_totals, len(design.psu_count))
        return np.asarray(variance - (stratum_totals.T * design.centering) @ stratum_totals)


def fit_regression(
    question: Question, groups: CovariateGroups, *, has_repeats: bool
) -> RegressionFigures:
    min_size, names = question.min_group_size, ["intercept", *question.covariate_names]
    if not question.informative_designs:
        return RegressionFigures(names, None, [NO_INFORMATION], [], [])
    matrix = ModelMatrix(groups, min_size)
    if matrix.respondent_count < min_size:
        note = f"suppressed: fewer than {min_size} respondents have every covariate"
        return RegressionFigures(names, None, [note, *matrix.notes], [], [])
    is_robust = question.has_sampling_design or has_repeats
    try:
        return _fit(groups, matrix, is_robust=is_robust, is_clustered=question.is_clustered)
    except FitError as error:
        notes = [str(error), *matrix.notes]
        return RegressionFigures(matrix.terms, matrix.respondent_count, notes, [], [])


def _fit(
    groups: CovariateGroups, matrix: ModelMatrix, *, is_robust: bool, is_clustered: bool
) -> RegressionFigures:
    """`is_robust` selects the design-based sandwich variance over the inverse information."""
    term_count = len(matrix.terms)
    if term_count > limits.MAX_TERMS:
        raise FitError(f"no fit: over {limits.MAX_TERMS} terms, so band the text covariates")
    likelihood = _Likelihood(groups, matrix)
    coefficients = likelihood.maximize()
    covariance = np.linalg.inv(likelihood.evaluate(coefficients, is_expected=True).information)
    degrees_of_freedom = np.inf
    if is_robust:
        design = SamplingDesign.from_groups(
            groups.stratum[matrix.rows],
            groups.cluster[matrix.rows] if is_clustered else None,
            groups.respondent_count[matrix.rows],
            likelihood.weight,
        )
        design_degrees = design.psu_count.sum() - max(int((design.psu_count > 1).sum()), 1)
        degrees_of_freedom = design_degrees + 1 - term_count
        if degrees_of_freedom < 1:
            raise FitError("no fit: there are too few clusters or respondents for the terms")
        weight_squared = groups.weight_squared[matrix.rows]
        score_variance = likelihood.compute_score_variance(coefficients, design, weight_squared)
        # The fitted scores are smaller than the true ones, by the terms that were estimated.
        covariance = covariance @ score_variance @ covariance * design_degrees / degrees_of_freedom
    unscaling = matrix.unscaling
    variances = np.diag(unscaling @ covariance @ unscaling.T)
    if not (variances > 0).all():
        raise FitError("no fit: the scores don't vary between clusters or respondents")
    return RegressionFigures(
        matrix.terms,
        matrix.respondent_count,
        matrix.notes,
        (unscaling @ coefficients).tolist(),
        variances.tolist(),
        float(degrees_of_freedom),
    )
