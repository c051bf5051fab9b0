{# Says, by position in the ring and by fingerprint, which keys can be deleted. #}
{% macro list_keys() %}
    {% set operation = unlinked.plan_operation() %}
    {% set fingerprints = operation.context.key_fingerprints %}
    {# An experiment that is stored but no longer declared needs nothing. #}
    {% set open_experiments = unlinked.fetch_rows(
        "select key_fingerprint, experiment_id from " ~ operation.plan.experiments ~ " where is_stored and (not is_closed or validation_error is not null"
        ~ " or enrolled_through < end_day or experiment_id in (select experiment_id from " ~ operation.plan.pending_batches ~ ")) order by experiment_id"
    ) %}
    {% for fingerprint in fingerprints %}
        {% set users = open_experiments | selectattr("key_fingerprint", "eq", fingerprint) | map(attribute="experiment_id") | list %}
        {% do unlinked.log_info(
            "key " ~ loop.index ~ " of " ~ loop.length ~ " (fingerprint " ~ fingerprint ~ "): "
            ~ ("keep, needed by " ~ users | join(", ") if users
               else "keep, the newest key, which new experiments take" if loop.last
               else "can be deleted")
        ) %}
    {% endfor %}
    {% for row in open_experiments if row.key_fingerprint not in fingerprints %}
        {% do unlinked.log_info("missing key (fingerprint " ~ row.key_fingerprint ~ "): needed by " ~ row.experiment_id) %}
    {% endfor %}
    {% do unlinked.release_all() %}
{% endmacro %}
