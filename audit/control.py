"""The positive control: the attacks must succeed on format 2, which has no noise."""

import io
import subprocess
import tarfile
from datetime import timedelta

import numpy as np
from support.project import CHECKOUT, Project

from audit.attack.daily_counts import fit_daily_counts
from audit.attack.sums import Sums, build_blocks
from audit.dataset import DAY_COUNT, START_DATE, Dataset, Stream
from audit.measure import Count, count_identified, measure_buyers
from audit.populations import Populations, Record, fetch_records, get_population
from audit.store import MIN_VARIANCES
from audit.warehouse import KEY, load_dataset

FORMAT_2_COMMIT = "5064c75"
CLUSTER_COUNT = 16
MOMENTS = f"""
    select *, batch_date - date '{START_DATE}' as day from unlinked_store
    where kind = 'moments' and metric like '%sum'
"""


def install_format_2(project: Project) -> bool:
    """Replaces the project's package with 0.2.0. Returns False if git doesn't have it."""
    archive = subprocess.run(
        ["git", "-C", CHECKOUT, "archive", FORMAT_2_COMMIT], capture_output=True
    )
    if archive.returncode:
        return False
    package = project.directory / "dbt_packages" / "unlinked"
    package.unlink()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(package)
    return True


def measure_control(project: Project, dataset: Dataset) -> dict[Stream, tuple[Count, Count]]:
    """The buyers re-identified from running sums, and from daily counts. Units enroll at once."""
    load_dataset(project, dataset)
    project.dbt("run", "--select", "+unlinked_store", through=START_DATE + timedelta(DAY_COUNT - 1))
    with project.connect() as connection:
        populations = Populations(connection, dataset.assignments, KEY)
        records = fetch_records(connection, MOMENTS)
    return {
        stream: attack_cells(populations, records, dataset, stream) for stream in dataset.purchases
    }


def attack_cells(
    populations: Populations, records: list[Record], dataset: Dataset, stream: Stream
) -> tuple[Count, Count]:
    """A population with no record has no purchases. Counts are exact, and amounts are rounded."""
    records = [record for record in records if record["metric"] == f"{stream.event_name}_sum"]
    sizes = np.full(len(populations.numbers), CLUSTER_COUNT)
    numbers = [populations.numbers[get_population(record)] for record in records]
    sizes[numbers] = [record["clusters"] for record in records]
    first_cell = np.cumsum(sizes) - sizes
    cells, variances = np.zeros((2, DAY_COUNT, sizes.sum())), np.zeros((2, sizes.sum()))
    for number, record in zip(numbers, records, strict=True):
        for cell in record["cluster_cells"]:
            index = first_cell[number] + max(cell["cluster"], 0)
            cells[:, record["day"], index] = cell["events"], cell["total"]
            variances[1, index] += record["rounding_base"] ** 2 / 6
    # Cells of smaller populations would join the clusters into one block, which is too slow.
    variances[:, np.repeat(sizes < CLUSTER_COUNT, sizes)] = 1e12
    sum_index = populations.compute_sum_index(tuple(sizes))
    blocks = build_blocks(sum_index, sum_index[0] % CLUSTER_COUNT)
    evidence = [
        Sums(blocks, power, cells[power].sum(axis=0), variances[power] + MIN_VARIANCES[power])
        for power in range(2)
    ]
    scores = fit_daily_counts(cells[0], sum_index, stream.purchase_rate)
    return (
        measure_buyers(evidence, dataset, stream, range(DAY_COUNT)),
        count_identified(scores, dataset.purchases[stream]),
    )
