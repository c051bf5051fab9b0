"""Measures the surveys. Run from the checkout:

python -m benchmarks.surveys [speed] [--responses N ...] [--workloads NAME ...]
python -m benchmarks.surveys coverage [--trials N]
python -m benchmarks.surveys two-groups [--trials N]
python -m benchmarks.surveys disclosure [--trials N]
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import duckdb

from benchmarks.timing import run_in_new_process, time_dbt

# The tests' helpers import each other from their own root.
sys.path.insert(0, str(Path(__file__).parents[1] / "python_tests"))

from surveys.disclosure_solver import attack_survey
from surveys.simulation import (
    SCENARIOS,
    TWO_GROUP_SCENARIOS,
    simulate_coverage,
    simulate_two_group_coverage,
)
from surveys.survey_project import TableProject

WORKLOADS = {
    "plain": {"weight": None, "covariates": None, "repeats": 1},
    "weights and regression": {"weight": "weight", "covariates": "income|age", "repeats": 1},
    "two answers each": {"weight": None, "covariates": None, "repeats": 2},
}
QUESTIONS = """
    create table raw.survey_questions as
    select
        'poll' as survey_id,
        *,
        $weight::varchar as weight_column,
        case when categories is null then $covariates::varchar end as covariates
    from (values
        ('q0', 'forced', '0.7', '0.2', null, 'age|region'),
        ('q1', 'direct', null, null, null, 'age|region'),
        ('q2', 'forced', '2/3', '1/6', null, null),
        ('q3', 'k_ary', '0.6', null, 'a|b|c|d|e', 'age|region')
    ) as t(question_id, design, p_sensitive, p_forced_yes, categories, segment_by)
"""
RESPONSES = """
    create table raw.survey_responses as
    select
        'poll' as survey_id,
        'q' || i % 4 as question_id,
        'person-' || (i // (4 * $repeats)) as respondent_id,
        'age ' || hash(respondent_id) % 6 as age,
        'region ' || hash(respondent_id || 'r') % 50 as region,
        0.5 + hash(respondent_id || 'w') % 1000003 / 500000 as weight,
        hash(respondent_id || 'i') % 1000003 / 1000003 as income,
        case when i % 4 = 3 then chr(97 + (hash(i) % 5)::int)
             when hash(i) % 1000 < 300 + 200 * income then 'yes' else 'no' end as answer
    from range($response_count) as t(i)
"""


def generate_inputs(database: Path, response_count: int, workload: str) -> None:
    parameters = dict(WORKLOADS[workload])
    repeats = parameters.pop("repeats")
    with duckdb.connect(database) as connection:
        connection.execute("set enable_progress_bar = false; create schema raw")
        connection.execute(QUESTIONS, parameters)
        connection.execute(RESPONSES, {"response_count": response_count, "repeats": repeats})


def measure_speed(directory: Path, response_counts: list[int], workloads: list[str]) -> None:
    print("| Responses | Workload | dbt run, s | In models, s | Peak GB |\n|---|---|---|---|---|")
    project = TableProject(directory)
    project.dbt("parse")
    for workload in workloads:
        for response_count in response_counts:
            project.reset()
            run_in_new_process(generate_inputs, project.database, response_count, workload)
            cost = time_dbt(directory, "run")
            results = json.loads((directory / "target/run_results.json").read_text())["results"]
            model_seconds = sum(result["execution_time"] for result in results)
            figures = f"{cost.seconds:.1f} | {model_seconds:.1f} | {cost.gigabytes:.2f}"
            print(f"| {response_count:,} | {workload} | {figures} |", flush=True)


def print_coverage(coverage: dict[str, dict[str, float]]) -> None:
    print(f"| Interval | {' | '.join(coverage)} |\n|---|{'---|' * len(coverage)}")
    for interval in next(iter(coverage.values())):
        shares = " | ".join(f"{shares[interval]:.1%}" for shares in coverage.values())
        print(f"| {interval} | {shares} |")


def measure_coverage(trial_count: int) -> None:
    print_coverage(
        {name: simulate_coverage(columns, trial_count) for name, columns in SCENARIOS.items()}
    )


def measure_two_group_coverage(trial_count: int) -> None:
    print_coverage(
        {
            name + ", weighted" * is_weighted: simulate_two_group_coverage(
                name, is_weighted, trial_count
            )
            for name in TWO_GROUP_SCENARIOS
            for is_weighted in (False, True)
        }
    )


def measure_disclosure(survey_count: int) -> None:
    print(
        "| Minimum group | Surveys in which an answer follows | Cells withheld, run 1 | Run 6 "
        "| Respondents in the total, run 6 |\n|---|---|---|---|---|"
    )
    for min_group_size in (10, 4):
        attacks = [attack_survey(seed, 6, min_group_size) for seed in range(survey_count)]
        disclosed_count = sum(bool(attack.disclosed) for attack in attacks)
        first, last = (sum((a.cell_counts[run] for a in attacks), Counter()) for run in (0, -1))
        print(
            f"| {min_group_size} | {disclosed_count} of {survey_count:,} "
            f"| {first['withheld'] / first['cells']:.0%} | {last['withheld'] / last['cells']:.0%} "
            f"| {last['counted'] / last['respondents']:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "measure",
        nargs="?",
        choices=["speed", "coverage", "two-groups", "disclosure"],
        default="speed",
    )
    parser.add_argument("--responses", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS)[:2])
    parser.add_argument("--trials", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        match arguments.measure:
            case "speed":
                measure_speed(Path(directory), arguments.responses, arguments.workloads)
            case "coverage":
                measure_coverage(arguments.trials or 3000)
            case "two-groups":
                measure_two_group_coverage(arguments.trials or 5000)
            case "disclosure":
                measure_disclosure(arguments.trials or 2000)


if __name__ == "__main__":
    main()
