{# The relations that may leave the warehouse, by feature. Moments never do. #}
{% macro get_exported_names() %}
    {{ return({
        "experiments": [
            "experiment_results",
            "experiment_results_daily",
            "experiment_decisions",
            "experiment_verdicts",
            "experiment_summaries",
            "experiment_changes",
            "experiment_plans",
            "experiment_phases",
            "experiment_segment_tests",
            "experiment_health",
            "metric_moments",
            "event_retention_status",
        ],
        "surveys": ["survey_results", "survey_comparisons", "survey_coefficients"],
    }) }}
{% endmacro %}

{# The pre-hook of a feature's export model. Its `ref` calls are that model's dependencies. #}
{% macro export_during_build(feature) %}
    {% for name in unlinked.get_exported_names()[feature] %}
        {% do ref("unlinked", name) %}
    {% endfor %}
    {% if execute and (flags.EMPTY or invocation_args_dict.get("sample")) %}
        {% do unlinked.log_info("the export keeps its files, because --empty and --sample give partial results.") %}
    {% elif execute %} {% do unlinked.write_export([feature], unlinked.get_export_directory()) %}
    {% endif %}
{% endmacro %}

{#
    Makes a data test depend on the export and the publication. `dbt build` otherwise skips them when a test on an
    exported relation fails, and readers would keep the last healthy results.
#}
{% macro run_after_export() %}
    {% if not execute and unlinked.has_estimates("experiments") and unlinked.get_setting("export_path") %}
        {% do ref("unlinked", "unlinked_experiment_export") %}
    {% endif %}
    {% if not execute and unlinked.is_publishing() %}
        {% do ref("unlinked", "unlinked_publication") %}
    {% endif %}
{% endmacro %}
