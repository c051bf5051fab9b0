{{ config(enabled=unlinked.has_estimates("experiments")) }}
{% set experiments, variants = ref("unlinked", "unlinked_experiments"), ref("unlinked", "unlinked_variants") %}

with
    evidence as (
        {{ unlinked.select_metric_evidence(
            experiments,
            variants,
            ref("unlinked", "unlinked_metrics"),
            ref("unlinked", "experiment_results"),
            ref("unlinked", "experiment_health"),
            ref("unlinked", "unlinked_run_report"),
        ) }}
    ),

    verdicts as ({{ unlinked.select_metric_verdicts("evidence") }}),

    rates as (
        {{ unlinked.select_enrollment_rates(experiments, variants, ref("unlinked", "unlinked_enrolments")) }}
    )

select
    experiment_id,
    variant,
    metric,
    metric_role,
    as_of_date,
    lift,
    verdict,
    verdict_reason,
    failed_check,
    is_open,
    is_target_ruled_out,
    try_cast(days_needed as integer) as days_needed,
    is_reachable,
    outlook
from ({{ unlinked.select_forecasts("verdicts", "rates") }}) as forecasts
