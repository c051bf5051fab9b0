import numpy as np
import pytest
from scipy import stats
from support import hashing, oracle
from support.datasets import generate_dataset, get_date
from support.project import KEY, NOISELESS_RHO, Project
from support.state import run_rollup

# Hash version 1, by (experiment, unit): cluster of 65,536, then Poisson and half-sample weights in
# the first 16 of 1,024 subsets. A change here is a change of the stored format.
GOLDEN = {
    ("exp", "007"): (32117, "2010112131130001", "1010011111010000"),
    ("exp", "7"): (36792, "1211101330021024", "0100101110011011"),
    ("exp", "Zoë-日本-🙂"): (23034, "1210030111010001", "1100010110010000"),
    ("exp1", "23"): (13801, "0500010042020110", "0100010011010110"),
    ("exp12", "3"): (59523, "0322010112111011", "0111010101111001"),
    ("größe", "u" * 70): (64283, "4213230120010031", "1101110110010010"),
}

# Hash version 2, by unit. The first is the test vector of docs/storage.md.
GOLDEN_2 = {
    "007": (48151, "1000002020020000", "1000001010010000"),
    "7": (24995, "1002100121201100", "0001000110101100"),
    "Zoë-日本-🙂": (46033, "2002401223121101", "1001100111110101"),
}

PUBLIC_MACROS = """
{% set ids = [unlinked.key_ring(), "experiment_id", "unit_id"] %}
select experiment_id, unit_id, subset, subsets,
    {{ unlinked.unit_cluster(*ids + [65536], hash_version="version") }} as cluster
    {% for kind in ["poisson", "half_sample"] %},
    {{ unlinked.unit_weight(*ids + ["subset", "subsets", kind], hash_version="version") }}
        as {{ kind }}
    {% endfor %}
from raw.pairs
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hashing"))
    project.write("models/hashed.sql", PUBLIC_MACROS)
    return project


def public_weights(project, pairs, version=2):
    project.sql("create schema if not exists raw")
    project.sql(
        f"create or replace table raw.pairs as select *, {version} as version from ({pairs})"
    )
    project.dbt("run", "--select", "hashed")
    with project.connect() as connection:
        connection.execute(f"set variable unlinked_keys = '{KEY}'")
        return connection.sql("from hashed order by experiment_id, unit_id, subset").df()


@pytest.mark.parametrize(
    ("version", "vectors"),
    [(1, GOLDEN), (2, {("any", unit): vector for unit, vector in GOLDEN_2.items()})],
)
def test_golden_vectors(project, version, vectors):
    units = ", ".join(f"('{experiment}', '{unit}')" for experiment, unit in vectors)
    rows = public_weights(
        project,
        f"select *, 1024 as subsets from (values {units}) u(experiment_id, unit_id),"
        " range(16) s(subset)",
        version,
    )
    for (experiment, unit), golden in vectors.items():
        own = rows[(rows.experiment_id == experiment) & (rows.unit_id == unit)]
        kinds = ("poisson", "half_sample")
        assert (own.cluster.iloc[0], *("".join(map(str, own[k])) for k in kinds)) == golden
        scope = (experiment, "all") if version == 1 else ()
        weights = (hashing.compute_unit_weights(unit, 1024, k, KEY, scope)[:16] for k in kinds)
        cluster = hashing.compute_cluster(unit, 65536, KEY, scope)
        assert (cluster, *("".join(map(str, row)) for row in weights)) == golden


def test_weights_have_their_distribution_and_are_independent(project):
    units, subsets = 400, 256
    rows = public_weights(
        project,
        f"select 'exp' as experiment_id, unit_id, subset, 8192 as subsets"
        f" from range({units}) u(unit_id), range({subsets}) s(subset)",
    )
    # A few units share a bucket in a panel, which widens these counts by about 2%.
    counts = np.bincount(rows.poisson.clip(upper=5))
    expected = np.append(stats.poisson.pmf(range(5), 1), stats.poisson.sf(4, 1)) * len(rows)
    assert stats.chisquare(counts, expected).pvalue > 0.001
    assert stats.binomtest(int(rows.half_sample.sum()), len(rows)).pvalue > 0.001
    assert stats.chisquare(np.bincount(rows.cluster[::subsets] % 16)).pvalue > 0.001

    for kind in ("poisson", "half_sample"):
        matrix = rows[kind].to_numpy().reshape(units, subsets)
        assert len(np.unique(matrix, axis=0)) == units
        for vectors in (matrix, matrix.T):
            scores = np.corrcoef(vectors)[np.triu_indices(len(vectors), 1)]
            scores *= np.sqrt(vectors.shape[1] - 1)
            assert abs(scores.mean()) < 0.03
            assert scores.std() == pytest.approx(1, abs=0.02)
            assert abs(scores).max() < 6.5


@pytest.mark.parametrize(("kind", "subsets"), [("poisson", 256), ("half_sample", 16)])
def test_stored_subset_sums_equal_brute_force_with_the_public_macro(project, kind, subsets):
    dataset = generate_dataset(newcomers=(1200, 60), late=0.05, weights=kind, subsets=subsets)
    project.reset()
    project.load(**dataset)
    run_rollup(project, 2, min_group_size=2, privacy_rho=NOISELESS_RHO)
    weights = public_weights(
        project,
        f"select experiment_id, unit_id, subset, {subsets} as subsets"
        f" from raw.assignments, range({subsets}) s(subset)",
    )
    units = oracle.compute_unit_values(dataset, "capped", get_date(2)).assign(units=1)
    pairs = units.merge(weights, on="unit_id")
    for column, where in [("total", "metric = 'capped'"), ("units", "period = 'enrolment'")]:
        expected = (pairs[column] * pairs[kind]).groupby([pairs.variant, pairs.subset]).sum()
        stored = project.frame(
            f"select variant, subset, sum({column}) as value from subset_moments where {where}"
            " group by all"
        ).set_index(["variant", "subset"])
        assert len(stored) == 2 * subsets
        assert (stored.value - expected[stored.index]).abs().max() < 1e-9
