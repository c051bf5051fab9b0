{% macro spark__supports_python_models() %} {{ return(false) }} {% endmacro %}

{#
    Encryption is fixed when Spark starts, but dbt copies the profile's value into an existing session
    before every statement. So one script resets the setting to its value at start-up, and reads it.
#}
{% macro spark__validate_profile() %}
    {% set profile = adapter.config.credentials %}
    {% set is_server = profile.method != "session" or "spark.remote" in profile.server_side_parameters or env_var("SPARK_REMOTE", "") %}
    {% if is_server and not unlinked.is_confirmed(unlinked.get_setting("allow_shared_server")) %}
        {% do unlinked.raise_error(
            "this target connects to a Spark server, where any SQL user can read the key from the environment. "
            ~ "Use `method: session`. If all of the server's users may hold the key, set the var "
            ~ "unlinked_allow_shared_server to true."
        ) %}
    {% endif %}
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
    {% if run_query(script)[0][0] | lower != "true" %}
        {% do unlinked.refuse_spill(
            'Add `spark.io.encryption.enabled: "true"` under `server_side_parameters` in profiles.yml. '
            ~ "If Spark is already running when dbt connects, start it with that setting."
        ) %}
    {% endif %}
{% endmacro %}
