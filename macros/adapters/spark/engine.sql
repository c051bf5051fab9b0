{% macro spark__supports_python_models() %} {{ return(false) }} {% endmacro %}

{% macro spark__get_default_rows_at_a_time() %} {{ return(50000000) }} {% endmacro %}

{#
    Encryption is fixed when Spark starts, but dbt copies the profile's value into an existing session
    before every statement. So one script resets the setting to its value at start-up, and reads it.
#}
{% macro spark__get_spill_fix() %}
    {% set script %}
        begin
            declare is_encrypted string;
            execute immediate 'set spark.sql.legacy.setCommandRejectsSparkCoreConfs = false';
            execute immediate 'reset spark.io.encryption.enabled';
            execute immediate 'reset spark.sql.legacy.setCommandRejectsSparkCoreConfs';
            execute immediate 'select "$' || '{spark.io.encryption.enabled}"' into is_encrypted;
            select is_encrypted;
        end
    {% endset %}
    {% if run_query(script)[0][0] | lower == "true" %} {{ return(none) }} {% endif %}
    {{ return(
        'Add `spark.io.encryption.enabled: "true"` under `server_side_parameters` in profiles.yml. '
        ~ "If Spark is already running when dbt connects, start it with that setting."
    ) }}
{% endmacro %}

{# Spark logs queries and plans, which hold neither the key nor an id. #}
{% macro spark__find_logging_settings() %} {{ return([]) }} {% endmacro %}

{# Every connection method but a session of dbt's own reaches a server. So does Spark Connect. #}
{% macro spark__is_shared_server() %}
    {% set credentials = adapter.config.credentials %}
    {{ return(
        credentials.method != "session"
        or "spark.remote" in credentials.server_side_parameters
        or env_var("SPARK_REMOTE", "") != ""
    ) }}
{% endmacro %}
