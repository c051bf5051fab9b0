"""One synthetic export with every state that the dashboard distinguishes."""

from datetime import date, datetime

from bi.names import LONG_NAME, MARKUP, SCRIPT
from bi.synthetic import OK, START, Export

GOAL = {"metric_role": "goal"}
SUSPECT = {
    "status": "sample_ratio failed",
    "status_codes": "sample_ratio",
    "status_severity": "error",
}
HYPOTHESIS = "A shorter form brings more orders."
NO_EVENTS = dict.fromkeys(
    ["control_mean", "treatment_mean", "effect", "std_error"]
    + [f"{kind}_ci_{limit}" for kind in ("decision", "sequential") for limit in ("lower", "upper")],
    0.0,
) | {"lift": None, "status": "no variation", "status_codes": "flat", "status_severity": "info"}
POOLED = {"status": "pooled days", "status_codes": "pooled", "status_severity": "info"}


def declare_guardrail(margin, desired_change="increase"):
    return {
        "metric_role": "guardrail",
        "non_inferiority_margin": margin,
        "desired_change": desired_change,
    }


def add_plan(export, metric, first_lift, powers, statuses, **columns):
    """`statuses` maps a week to its status. A power of None leaves its week without figures."""
    export.declare_metric(metric, **columns)
    for week, power in enumerate(powers, 1):
        row = {"metric": metric, "duration_days": 7 * week, "status": statuses.get(week, "ok")}
        if power is not None:
            row |= {"units": 7000 * week, "baseline_experiment_id": SCRIPT, "power": power}
            row["minimum_detectable_lift"] = first_lift / week**0.5
        export.add_to_experiment("experiment_plans", **row, target_lift=0.02)


def add_planned_experiments(export):
    dates = {"starts_on": date(2026, 3, 25), "ends_on": date(2026, 4, 7)}
    export.add_experiment("upcoming", ["b", "c"], day_count=0, **dates)
    statuses = {
        1: "shorter than min_days, so it can't ship",
        8: "the baseline has caveats: few_units, pooled; "
        "extrapolated: units are measured for longer than in the baseline",
    }
    add_plan(export, "revenue", 0.04, [0, 0.5, 0.68, 0.8, 0.88, 0.93, 0.96, 0.98], statuses, **GOAL)
    statuses = {1: "no unit has been enrolled long enough to count"}
    powers = [None, 0.26, 0.37, 0.46, 0.55, 0.63, 0.7, 0.797]
    add_plan(export, "latency", 0.057, powers, statuses, **declare_guardrail(0.05))
    statuses = dict.fromkeys(range(1, 9), f"no baseline: it needs {MARKUP} to have results")
    add_plan(export, MARKUP, None, [None] * 8, statuses, **declare_guardrail(0.05))

    export.add_experiment("without_goal", day_count=0, **dates)


def add_experiments(export):
    export.add_experiment("winner", description=HYPOTHESIS, ends_on=date(2026, 3, 15))
    change = {"changed_on": date(2026, 3, 7), "old_value": "late|errors", "new_value": "revenue"}
    export.add_to_experiment("experiment_changes", field_name="goal_metrics", **change)
    export.add_metric("a_visits", 0.001, 0.01, 6.4, aggregation="count")
    export.add_metric("errors", -0.2, 0.05, 0.02, desired_change="decrease")
    export.add_metric("revenue", 0.075, 0.03, display_unit="USD", cap_value=1200.0, **GOAL)
    export.add_segments({"phone": (0.12, 9000), "web": (0.01, 6000)}, True)
    export.add_metric(
        "retention", -0.012, 0.005, 0.32, aggregation="conversion", **declare_guardrail(0.02)
    )
    export.add_segments({"phone": (-0.01, 9000), "web": (-0.014, 6000)})
    export.add_metric(
        "tiny_limit", -0.010049, 0.01, denominator="a_visits", display_unit="%", cap_value=0.25
    )
    export.add_metric("late", 0.02, 0.04, days={0: NO_EVENTS, 1: NO_EVENTS, 2: POOLED})
    export.add_phases(datetime(2026, 3, 7))

    export.add_experiment("guardrail", ["b", "c"])
    export.add_metric("revenue", 0.05, 0.03, **GOAL)
    export.add_metric("latency", 0.12, 0.03, 840.0, **declare_guardrail(0.05, "decrease"))
    export.add_metric("revenue", 0.01, 0.03, variant="c", **GOAL)
    export.add_metric(
        "latency", 0.03, 0.03, 840.0, variant="c", **declare_guardrail(0.05, "decrease")
    )

    # The fixed-horizon and sequential intervals miss zero, and the decision's doesn't.
    export.add_experiment("aa", target_lift=0.001)
    export.add_metric("revenue", -0.028, 0.03, **GOAL)

    export.add_experiment("failed", checks=[("sample_ratio", "fail", "60% are in b.")])
    export.add_metric("revenue", 0.2, 0.03, **GOAL, **SUSPECT)
    export.add_segments({"phone": (0.32, 9000), "web": (0.01, 6000)}, True)

    export.add_experiment("accepted", checks=[("sample_ratio", "pass", "60% are in b. Accepted.")])
    export.add_to_experiment("unlinked_acknowledgements", check_name="sample_ratio", note="bots")
    export.add_metric("revenue", 0.2, 0.03, **GOAL, **SUSPECT | {"status_severity": "warning"})

    export.add_experiment("free_shipping", ["over_25"], ends_on=date(2026, 3, 18))
    export.add_metric("revenue", 0.01, 0.16, variant="over_25", units_needed=1_216_299, **GOAL)

    add_planned_experiments(export)

    checks = [("held", "fail", "The run refused it."), ("definition", "fail", "No control arm.")]
    export.add_experiment("blocked", [], checks, day_count=0)
    export.add_experiment(
        "empty", checks=[("assignments", "warn", "Nobody is enrolled.")], day_count=0
    )
    export.declare_metric("revenue", **GOAL)

    old_dates = dict.fromkeys(["starts_on", "ends_on", "as_of_date"], date(2026, 1, 5))
    export.add_experiment("old", day_count=1, **old_dates)
    export.add_metric("revenue", -0.1, 0.03, **GOAL)

    export.add_experiment("many_charts", day_count=5)
    for i in range(64):
        export.add_metric(f"metric_{i:02}", i / 500, 0.05)

    for name, text in ((SCRIPT, MARKUP), (LONG_NAME, LONG_NAME)):
        export.add_experiment(name, [text], [(text, "warn", text)], description=text)
        export.add_to_experiment("unlinked_acknowledgements", check_name="missing_days", note=text)
        change = dict.fromkeys(["metric", "old_value", "new_value"], text)
        export.add_to_experiment(
            "experiment_changes", changed_on=START, field_name="event_name", **change
        )
        export.add_metric(
            text, 0.001, 0.004, 1.2e9, variant=text, display_unit=text, status=text, **GOAL
        )
        export.add_segments({text: (0.01, 900), "constructor": (12.0, 900)}, segment_name=text)

    for name, overdue_days in (("visit", 0), (MARKUP, 3)):
        export.add(
            "event_retention_status",
            event_name=name,
            deletable_through_date=date(2026, 3, 1),
            overdue_days=overdue_days,
            overdue_severity="error" if overdue_days else "ok",
            retention_reason=f"A window needs {name}.",
        )


def add_surveys(export):
    for survey_id, question_id in (("staff", "burnout"), (SCRIPT, MARKUP), (LONG_NAME, LONG_NAME)):
        keys = {"survey_id": survey_id, "question_id": question_id, "category": "yes", **OK}
        question = {**keys, "design": "forced", "epsilon": 2.079, "epsilon_total": 2.079}
        question |= {"survey_epsilon": 2.079, "alpha": 0.1}
        for name, value, share in (
            ("all", "all", 0.3),
            ("team", "sales", 0.42),
            ("team", "ops", 0.2),
        ):
            export.add(
                "survey_results",
                **question,
                segment_name=name,
                segment_value=value,
                respondents=1200,
                estimate=share,
                ci_lower=share - 0.05,
                ci_upper=share + 0.05,
            )
        suppressed = {"segment_value": "(suppressed)", "status": "too few respondents"}
        export.add("survey_results", **question | suppressed, segment_name="team")
        limits = {"ci_lower": 0.15, "ci_upper": 0.29, "p_value": 0.0001}
        export.add(
            "survey_comparisons",
            **keys,
            **limits,
            segment_name="team",
            segment_value="sales",
            reference_value="ops",
            difference=0.22,
        )
        export.add("survey_coefficients", **keys, **limits, term="tenure", coefficient=0.22)


def add_mean_question(export):
    """Days per week, so the values are the shares times 7."""
    keys = {"survey_id": "staff", "question_id": "days_ill", "segment_name": "team", **OK}
    shares = {"estimate": 0.2, "ci_lower": 0.1, "ci_upper": 0.3}
    values = {f"value_{name}": 7 * share for name, share in shares.items()}
    export.add("survey_results", **keys, **shares, **values, segment_value="ops")
    names = {"segment_value": "sales", "reference_value": "ops"}
    export.add("survey_comparisons", **keys, **names, **shares, difference=0.2)


def add_waves(export):
    """The text order of the waves differs from their order in time, and from their row order."""
    waves = {
        "dated": ["2 Nov 2026", "Baseline", "4 Mar 2026"],
        "numbered": ["10", "9"],
        "ambiguous": ["02/01/2026", "01/02/2026"],
    }
    for question_id, labels in waves.items():
        for wave in labels:
            row = {"survey_id": "tracker", "question_id": question_id, "wave": wave, **OK}
            row |= {"segment_name": "all", "segment_value": "all", "term": "tenure"}
            for table in ("survey_results", "survey_comparisons", "survey_coefficients"):
                export.add(table, **row)


def generate_export(template_database, directory):
    export = Export()
    add_experiments(export)
    add_surveys(export)
    add_mean_question(export)
    add_waves(export)
    return export.write(template_database, directory)
