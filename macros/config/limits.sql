{# Limits of size (docs/inputs.md). #}
{% macro get_limits() %}
    {{ return({
        "clusters": 65536,
        "subsets": 16384,
        "automatic_size": 1024,
        "default_clusters": 16,
        "max_default_clusters": 64,
        "cluster_subsets": 256,
        "exact_history_contributors": 30,
        "segment_size": 256,
        "variants": 100,
        "phases": 50,
        "event_names": 200,
        "funnel_steps": 20,
        "filter_length": 10000,
        "segment_columns": 4,
        "segment_values": 100,
        "pre_period_days": 730,
        "days": 3660,
        "value": "1e100",
        "grace_days": 7,
        "baseline_days": 7,
        "verified_rows": 1000000,
        "metrics_at_a_time": 8,
        "bytes_per_row": 400,
        "cells_at_a_time": 4000000,
    }) }}
{% endmacro %}
