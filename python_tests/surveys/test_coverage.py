from surveys.simulation import SCENARIOS, simulate_coverage


def test_intervals_cover_in_a_complex_sample():
    """Within 3 standard errors. `python -m benchmarks.surveys coverage` is more precise."""
    coverage = simulate_coverage(SCENARIOS["weighted, stratified, clustered"], trial_count=300)
    assert len(coverage) == 7
    assert {name: share for name, share in coverage.items() if not 0.912 <= share <= 0.988} == {}
