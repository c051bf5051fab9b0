{{
    config(
        enabled=unlinked.is_enabled("experiments"),
        pre_hook=["{{ unlinked.fold_migrated_days() }}", "{{ unlinked.retry_blocked_batches() }}"],
        post_hook="{{ unlinked.raise_blocking_errors() }}",
    )
}}

{% if unlinked.is_enabled("experiments") and not unlinked.get_spark_directory() %}
    {% do unlinked.list_experiment_inputs() %}
{% endif %}
{% do ref("unlinked", "unlinked_store") %}

-- This model fails the run, so it waits for the others:
-- {{ ref("unlinked", "cluster_moments") }}, {{ ref("unlinked", "subset_moments") }}, {{ ref("unlinked", "rolled_through") }}
-- {{ ref("unlinked", "experiment_results") if unlinked.has_estimates("experiments") }}
select *
from {{ ref("unlinked", "unlinked_run_report") }}
where is_hold
