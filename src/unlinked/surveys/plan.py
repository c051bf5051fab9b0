"""Plans a survey: the respondents needed for a margin of error, or to detect a difference."""

import argparse
import math
from dataclasses import dataclass

from scipy.special import ndtri

from unlinked.surveys.designs import (
    DESIGNS,
    MAX_CATEGORIES,
    YES_NO,
    Design,
    compute_truth_probability,
    parse_design,
)
from unlinked.surveys.parsing import Row, parse_number

_DIRECT = Design("direct", YES_NO, 1.0, 0.0)


@dataclass(frozen=True)
class Plan:
    question: dict[str, object]
    """The design columns for `survey_questions`."""
    respondents: int
    """In all for a margin, and in each of the two groups for a difference."""
    direct_respondents: int
    """What the same goal would take if people answered a direct question truthfully."""
    price: float
    """How many times more respondents privacy takes."""
    epsilon: float
    """The privacy loss of one answer."""


def plan_survey(
    epsilon: float | None = None,
    prevalence: float = 0.5,
    margin: float | None = None,
    alpha: float = 0.05,
    categories: int = 2,
    *,
    question: Row | None = None,
    difference: float | None = None,
    power: float = 0.8,
    design_effect: float = 1.0,
    population_size: float = math.inf,
) -> Plan:
    """Sizes by the normal approximation, for one of two goals: an interval of half-width `margin`,
    or `power` to tell a group at `prevalence` from an equal one at `prevalence + difference`.

    The design is `question`, a row of `survey_questions`. Without it, it is the symmetric design
    at `epsilon`, which for a yes/no question is the most precise at any prevalence.
    """
    fractions = {"prevalence": prevalence, "margin": margin, "alpha": alpha, "power": power}
    for name, value in fractions.items():
        if value is not None and not 0 < value < 1:
            raise ValueError(
                f"unlinked: {name} must be between 0 and 1, such as 0.05, got {value}."
            )
    if not 0 < design_effect < math.inf or not population_size >= 1:
        raise ValueError("unlinked: design_effect must be above 0, and population_size at least 1.")
    if not 2 <= categories <= MAX_CATEGORIES:
        raise ValueError(f"unlinked: categories must be 2 to {MAX_CATEGORIES:,}, got {categories}.")
    columns = {**(question or _select_best_design(epsilon, categories))}
    if question and epsilon is not None:
        columns["epsilon"] = epsilon
    placeholder_categories = "|".join(map(str, range(categories)))
    design = parse_design({"categories": placeholder_categories, **columns}, "the planned design")
    if "epsilon" in columns and design.name != "one_bit":
        raise ValueError(f"unlinked: the probabilities of {design.name} set its epsilon. Omit it.")
    if design.groups:
        raise ValueError(f"unlinked: {design.name} has two groups. Plan a design with one group.")
    if not design.slope:
        raise ValueError("unlinked: the planned design's answers do not depend on the truth.")

    if margin is not None and difference is None:
        sizes = [
            _size_for_margin(each, prevalence, margin, alpha, design_effect, population_size)
            for each in (design, _DIRECT)
        ]
    elif difference is not None and margin is None:
        if math.isfinite(population_size):
            raise ValueError("unlinked: population_size applies to a margin, not to a difference.")
        sizes = [
            design_effect * _size_for_power(each, prevalence, difference, alpha, power)
            for each in (design, _DIRECT)
        ]
    else:
        raise ValueError("unlinked: give exactly one of margin and difference.")
    if sizes[0] > population_size:
        raise ValueError(
            f"unlinked: even a census of {population_size:,.0f} leaves more randomization noise "
            f"than a margin of {margin} allows. Widen margin, or raise epsilon."
        )
    return Plan(
        columns, math.ceil(sizes[0]), math.ceil(sizes[1]), sizes[0] / sizes[1], design.epsilon
    )


def _select_best_design(epsilon: float | None, category_count: int) -> dict[str, object]:
    if epsilon is None or not 1e-6 <= epsilon <= 25:
        raise ValueError(f"unlinked: give a design, or an epsilon from 1e-6 to 25, got {epsilon}.")
    truthful = compute_truth_probability(epsilon, category_count)
    if category_count > 2:
        return {"design": "k_ary", "p_sensitive": truthful}
    untruthful = truthful * math.exp(-epsilon)
    return {"design": "forced", "p_sensitive": truthful - untruthful, "p_forced_yes": untruthful}


def _compute_score_variance(design: Design, prevalence: float) -> float:
    share = design.yes_if_false + design.slope * prevalence
    return share * (1 - share) / design.slope**2


def _size_for_margin(
    design: Design,
    prevalence: float,
    margin: float,
    alpha: float,
    design_effect: float,
    population_size: float,
) -> float:
    # A finite population removes only the variance between people, which one_bit can't isolate.
    correction = 0 if design.value_range else prevalence * (1 - prevalence) / population_size
    target_variance = (margin / float(ndtri(1 - alpha / 2))) ** 2 / design_effect
    return _compute_score_variance(design, prevalence) / (target_variance + correction)


def _size_for_power(
    design: Design, prevalence: float, difference: float, alpha: float, power: float
) -> float:
    if not (abs(difference) >= 1e-9 and 0 <= prevalence + difference <= 1 and power > alpha):
        raise ValueError(
            "unlinked: difference must be non-zero and keep prevalence between 0 and 1, and power "
            f"must exceed alpha, got difference {difference} and power {power}."
        )
    variance = sum(_compute_score_variance(design, prevalence + shift) for shift in (0, difference))
    return variance * (float(ndtri(1 - alpha / 2) + ndtri(power)) / difference) ** 2


def _parse_argument(text: str) -> float:
    try:
        return parse_number({"the value": text}, "the value")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m unlinked.surveys.plan",
        description=__doc__,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--design", choices=DESIGNS, help="default: the most precise at --epsilon")
    parser.add_argument("--categories", type=int, help="number of possible answers (2)")
    parser.add_argument("--innocuous-is-secret", action="store_true", help="as in survey_questions")
    for name, description in {
        "epsilon": "privacy loss per answer, without --design or with one_bit",
        "p-sensitive": "as in survey_questions",
        "p-forced-yes": "as in survey_questions",
        "p-innocuous": "as in survey_questions",
        "prevalence": "expected share (0.5)",
        "margin": "half-width of the interval, such as 0.02",
        "difference": "between two groups or waves, such as 0.05, in place of --margin",
        "power": "to detect --difference (0.8)",
        "alpha": "1 minus the confidence level (0.05)",
        "design-effect": "variance inflation from weights and clusters (1)",
        "population-size": "for the finite-population correction of --margin",
    }.items():
        parser.add_argument(f"--{name}", type=_parse_argument, help=description, metavar="X")
    return parser


def main(arguments: list[str] | None = None) -> None:
    parser = _build_parser()
    options = vars(parser.parse_args(arguments))
    columns = ("design", "p_sensitive", "p_forced_yes", "p_innocuous", "innocuous_is_secret")
    question = {name: options.pop(name) for name in columns if name in options}
    try:
        plan = plan_survey(**options, question=question)
    except ValueError as error:
        parser.error(str(error))
    for column, value in plan.question.items():
        print(f"{column}: {value}")
    if question:
        epsilon = f"{plan.epsilon:.3f}" if plan.epsilon < math.inf else "unbounded"
        print(f"epsilon per answer: {epsilon}")
    print(f"respondents{' per group' * ('difference' in options)}: {plan.respondents:,}")
    print(
        f"asking directly: {plan.direct_respondents:,} (privacy takes {plan.price:.1f} times that)"
    )


if __name__ == "__main__":
    main()
