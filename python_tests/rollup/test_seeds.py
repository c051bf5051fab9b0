"""Experiment inputs that are seeds, configured as on the set-up page."""

import re

import pytest
import yaml
from support.datasets import generate_dataset
from support.project import CHECKOUT, Project
from support.seed_files import SEED_FILES, STAGING_MODELS, write_seed_files
from support.state import run_rollup


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    (block,) = re.findall(
        r"^seeds:.*?(?=```)", (CHECKOUT / "docs/setup.md").read_text(), re.S | re.M
    )
    config = yaml.safe_load(block.replace("my_project", "host"))
    directory = tmp_path_factory.mktemp("seeds")
    return Project(directory, views=("assignments", "events"), seeds=SEED_FILES, config=config)


@pytest.fixture
def seeded(shared_project):
    shared_project.reset()
    write_seed_files(shared_project)
    return shared_project


def test_cells_are_read_as_typed(seeded):
    seeded.dbt("seed")
    seeded.dbt("run", "--select", *STAGING_MODELS)
    experiments = seeded.frame("from unlinked_experiments order by experiment_id")
    assert experiments.experiment_id.tolist() == ["007", "7", "open"]
    assert experiments.target_lift.tolist() == [0.005, 0.02, 0.02]
    variants = seeded.frame("from unlinked_variants order by variant")
    assert variants[["variant", "allocation"]].to_numpy().tolist() == [["01", 0.1], ["None", 0.9]]
    metrics = seeded.frame("from unlinked_metrics order by metric")
    assert metrics.event_name.tolist() == ["driver's tip", "load"]
    assert metrics.event_filter[0] == "city = 'a, b'|O'Fallon"
    assert metrics.quantile_level[1] == 0.95
    for table in (experiments, variants, metrics):
        assert table.validation_error.isna().all()


def test_a_file_edited_after_loading_is_refused_unless_only_reordered(seeded):
    seeded.write("seeds/my_variants.csv", "experiment_id,variant,is_control\nexp,a,yes\n")
    seeded.dbt("seed", "--select", "my_variants")
    path = seeded.directory / "seeds/my_variants.csv"
    path.write_text("variant,experiment_id,is_control\na,exp,yes\n")
    seeded.dbt("run", "--select", "unlinked_variants")
    assert seeded.sql("select variant from unlinked_variants") == [{"variant": "a"}]

    path.write_text(path.read_text() + "b,exp,no\n")
    log = seeded.dbt("run", "--select", "unlinked_variants", check=False).log
    assert "Run `dbt seed --full-refresh`" in log


@pytest.mark.parametrize("separator", [";", "\t"])
def test_another_separator_is_named_as_the_cause(seeded, separator):
    text = "experiment_id,starts_on\nexp,2026-03-02\n"
    seeded.write("seeds/my_experiments.csv", text.replace(",", separator))
    log = seeded.dbt("build", "--select", "+unlinked_experiments", check=False).log
    assert "separator is not a comma" in log


@pytest.mark.parametrize("role", ["assignments", "events"])
def test_ids_that_a_seed_would_merge_are_refused(tmp_path, role):
    dataset = generate_dataset()
    rows = dataset.pop(role)[:2].assign(unit_id=["0071", "71"])
    project = Project(tmp_path, views=tuple(dataset), seeds=[role])
    project.load(**dataset)
    project.write(f"seeds/my_{role}.csv", rows.to_csv(index=False))
    project.dbt("seed")
    log = run_rollup(project, 4, check=False).log
    assert f"dbt loaded unit_id of the seed my_{role} as numbers" in log
    assert "0071" not in log


def test_a_time_with_a_month_name_is_read_and_an_empty_file_is_named(seeded):
    seeded.write(
        "seeds/my_variants.csv",
        "experiment_id,variant,is_control,phase_starts_at\n"
        "exp,a,yes,\nexp,a,yes,9 Mar 2026 14:30:00\nexp,b,no,2026-03-09T15:30:00+01:00\n",
    )
    seeded.dbt("seed", "--select", "my_variants")
    seeded.dbt("run", "--select", "unlinked_variants")
    rows = seeded.sql("select distinct phase_start_micros from unlinked_variants where phase > 0")
    assert rows == [{"phase_start_micros": 1_773_066_600_000_000}]

    seeded.write("seeds/my_variants.csv", "\n")
    outcome = seeded.dbt("run", "--select", "unlinked_variants", check=False)
    assert "the seed file seeds/my_variants.csv is empty" in outcome.log
