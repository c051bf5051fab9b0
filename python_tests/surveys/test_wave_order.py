import pytest

from unlinked.surveys.wave_order import sort_waves


@pytest.mark.parametrize(
    "expected",
    [
        ["baseline", "wave 2", "wave 10", "(blank)"],
        ["9", "10", "1999", "2100"],
        ["pre", "post"],
        ["2025-12-31", "2026-3-4", "2026-11-02 00:00:00"],
        ["2025-12", "2026-03", "2026-11"],
        ["20251231", "20260304"],
        ["4 mar 2026", "2 nov 2026", "1 jan 2027"],
        ["march 4th, 2026", "november 2nd, 2026"],
        ["04-mar-26", "02-nov-26", "01-jan-27"],
        ["2025-12-01", "2 nov 2026"],
        ["dec 2025", "april 2026"],
        ["february", "april", "december"],
        ["25/03/2026", "02/11/2026"],
        ["03/25/2026", "11/02/2026", "01/05/2027"],
        ["01.02.2026", "01.03.2026"],
        ["wave 25.3.2026", "wave 2.11.2026"],
        ["11/2025", "03/2026"],
        ["q4 2025", "q1 2026"],
        ["4q25", "1q26"],
        ["2025 h2", "2026 h1"],
        ["week 52 2025", "week 1 2026"],
        ["fall 2025", "spring 2026", "autumn 2026"],
        ["04/03/2026"],
    ],
    ids=lambda waves: waves[-1],
)
def test_waves_are_in_time_order(expected):
    assert sort_waves(reversed(expected)) == expected


@pytest.mark.parametrize(
    "waves",
    [
        ["04/03/2026", "02/11/2026"],
        ["4.3.26", "2.11.26"],
        ["13/01/2026", "01/14/2026"],
        ["nov-25", "mar-26"],
    ],
)
def test_dates_whose_order_depends_on_a_convention_are_refused(waves):
    with pytest.raises(ValueError, match="ambiguous"):
        sort_waves(waves)
