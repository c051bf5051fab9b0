import pandas as pd
import pytest
from bi.browser import BROWSER_PATH, write_dashboard
from bi.names import EXPORT, MARKUP, SCRIPT
from bi.scenarios import generate_export
from playwright.sync_api import sync_playwright
from support.datasets import generate_dataset
from support.project import EXPERIMENT_ROLES, SURVEY_ROLES, Project


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Both halves after `dbt build`, with awkward names, and a sample ratio that fails."""
    roles = EXPERIMENT_ROLES + SURVEY_ROLES
    settings = {
        "unlinked_inputs": {role: f"my_{role}" for role in roles},
        "unlinked_export_path": EXPORT,
    }
    project = Project(tmp_path_factory.mktemp("published"), views=roles, config={"vars": settings})
    dataset = generate_dataset(
        newcomers=(1500, 100, 100, 100),
        experiments=(SCRIPT, "skewed"),
        arms=("a", MARKUP),
        segment_by="device",
    )
    assignments, events = dataset["assignments"], dataset["events"]
    treated = assignments.query("experiment_id == @SCRIPT and variant == @MARKUP").unit_id
    events.loc[events.unit_id.isin(treated) & (events.occurred_at >= "2026-03-02"), "value"] *= 1.5
    dataset["variants"]["allocation"] = [1, 1, 9, 1]
    dataset["experiments"] = dataset["experiments"].assign(goal_metrics="revenue", min_days=1)
    dataset["metrics"] = dataset["metrics"].iloc[[0, 2]].replace({"visits": "constructor"})
    question = {"survey_id": MARKUP, "question_id": SCRIPT}
    project.load(
        **dataset,
        survey_questions=pd.DataFrame([{**question, "design": "warner", "p_sensitive": 0.8}]),
        survey_responses=pd.DataFrame({**question, "answer": ["yes"] * 76 + ["no"] * 124}),
    )
    project.built = project.dbt("build", check=False)
    return project


@pytest.fixture(scope="module")
def browser():
    if BROWSER_PATH is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER_PATH)


@pytest.fixture(scope="session")
def synthetic_export(tmp_path_factory, published):
    return generate_export(published.database, tmp_path_factory.mktemp("synthetic") / "export [1]")


@pytest.fixture(scope="session")
def synthetic_page(synthetic_export):
    return write_dashboard(synthetic_export, synthetic_export.parent)
