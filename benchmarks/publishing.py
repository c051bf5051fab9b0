"""Times the Parquet export, the dashboard command and the page in Chromium, on generated results.

Run from the checkout: PYTHONPATH=python_tests python -m benchmarks.publishing [EXPERIMENTS ...]
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bi.browser import BROWSER_PATH, build_fragment, open_dashboard
from bi.synthetic import Export
from playwright.sync_api import Browser, sync_playwright
from support.datasets import generate_dataset, get_date
from support.project import Project

REPEAT_COUNT = 5
# The page keeps the time itself, so that Playwright's polling interval isn't measured.
RECORD_PAINT_TIME = """
    window.paintTime = new Promise(resolve => {
        const afterPaint = () => setTimeout(() => resolve(performance.now()));
        new MutationObserver(() => requestAnimationFrame(afterPaint))
            .observe(document, {subtree: true, attributeFilter: ["data-url"]});
    });
"""


def generate_results(experiment_count: int, metric_count: int, day_count: int) -> Export:
    """Each experiment has one variant, two goals, two guardrails and three segment values."""
    generator = random.Random(0)
    roles = ["goal", "goal", "guardrail", "guardrail"]
    export = Export()
    for i in range(experiment_count):
        export.add_experiment(f"experiment_{i}", day_count=day_count)
        for j in range(metric_count):
            export.add_metric(
                f"metric_{j}",
                generator.gauss(0, 0.03),
                generator.uniform(0.01, 0.05),
                control_mean=generator.uniform(1, 100),
                metric_role=roles[j] if j < len(roles) else "secondary",
            )
            export.add_segments({value: (generator.gauss(0, 0.05), 5000) for value in "xyz"})
    return export


def measure_median_seconds(function: Callable[[], object]) -> float:
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def measure_open_seconds(browser: Browser, page_path: Path, fragment: str) -> float:
    """From the start of navigation, in a new browser context, until the view has been painted."""
    durations = []
    for _ in range(REPEAT_COUNT):
        with open_dashboard(browser, page_path) as dashboard:
            dashboard.page.add_init_script(RECORD_PAINT_TIME)
            dashboard.open(fragment)
            milliseconds = dashboard.page.evaluate("paintTime")
            durations.append(milliseconds / 1000)
    return statistics.median(durations)


def measure_row(directory: Path, browser: Browser, *shape: int) -> list[str]:
    """`shape` holds the counts of `generate_results`."""
    project = Project(directory / "project")
    project.load(**generate_dataset())
    project.dbt("run", through=get_date(1))
    generate_results(*shape).load(project.database)
    export_path, page_path = directory / "export", directory / "dashboard.html"
    export = ["run-operation", "unlinked.export_results", "--args", f"{{path: '{export_path}'}}"]
    command = [sys.executable, "-m", "unlinked.dashboard", export_path, "--output", page_path]
    project.dbt("parse")
    export_seconds = measure_median_seconds(lambda: project.dbt(*export))
    command_seconds = measure_median_seconds(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    )
    fragments = ["experiments", build_fragment("experiment_0", "report")]
    return [
        f"{export_seconds:.1f} s",
        f"{command_seconds:.1f} s",
        f"{page_path.stat().st_size / 1e6:.1f} MB",
        *(f"{measure_open_seconds(browser, page_path, fragment):.2f} s" for fragment in fragments),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", type=int, nargs="*", default=[30, 300])
    parser.add_argument("--metrics", type=int, default=20)
    parser.add_argument("--days", type=int, default=28)
    options = parser.parse_args()
    print("| Experiments | Export | Command | HTML | Open the overview | Open a full report |")
    print("|---|---|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER_PATH)
        for experiment_count in options.experiments:
            with tempfile.TemporaryDirectory() as directory:
                shape = experiment_count, options.metrics, options.days
                cells = measure_row(Path(directory), browser, *shape)
            print(f"| {experiment_count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
