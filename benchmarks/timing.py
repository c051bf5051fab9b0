"""Times whole `dbt` processes, and the other jobs of a benchmark, each in a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from python_tests.support.project import KEY, KEYS_VARIABLE


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    gigabytes: float
    """Peak resident memory."""

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def create_worker() -> ProcessPoolExecutor:
    """A new process, whose memory counts against no other."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def run_in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    with create_worker() as pool:
        return pool.submit(function, *arguments).result()


def time_dbt(directory: Path, *arguments: str, refusal: str | None = None) -> Cost:
    """The command must succeed, or else fail with the text `refusal` in its log."""
    os.sync()  # Otherwise freshly generated inputs are written to disk during the timing.
    started = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("dbt"), *arguments, "--profiles-dir", "."],
        cwd=directory,
        # pip compiles what it installs, but a checkout gets its bytecode on first use.
        env={**os.environ, KEYS_VARIABLE: KEY, "PYTHONDONTWRITEBYTECODE": ""},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status or refusal:
        log = (directory / "logs" / "dbt.log").read_text()[-5000:]
        if not (status and refusal and refusal in log):
            raise RuntimeError(f"dbt {arguments[0]} did not end as expected:\n{log}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, peak_bytes / 1e9)


def compute_median[T](costs: list[T]) -> T:
    return sorted(costs)[len(costs) // 2]  # type: ignore[type-var]
