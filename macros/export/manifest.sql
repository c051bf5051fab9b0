{# Each feature has its own manifest, because dbt may export the two in parallel. #}
{% macro write_export_manifest(directory, feature, obsolete_files) %}
    {% set manifest = {
        "owner": unlinked.describe_target(),
        "export_id": invocation_id,
        "results": unlinked.get_exported_names()[feature],
        "obsolete_files": obsolete_files,
    } %}
    {% do unlinked.replace_file(
        directory ~ "/" ~ feature ~ "_manifest.json",
        "select " ~ unlinked.quote_literal(tojson(manifest)),
        "format csv, header false, quote '', escape ''",
    ) %}
{% endmacro %}

{% macro validate_export_owner(directory) %}
    {% for feature in unlinked.get_exported_names() %}
        {% set pattern = unlinked.quote_literal(unlinked.escape_glob(directory) ~ "/" ~ feature ~ "_manifest.json") %}
        {% for row in run_query("select content from read_text(" ~ pattern ~ ") where size > 0") %}
            {% set owner = fromjson(row[0], {}).get("owner", "another program") %}
            {% if owner != unlinked.describe_target() %}
                {% do unlinked.raise_error(
                    directory ~ " holds the export of " ~ owner ~ ", and this is " ~ unlinked.describe_target()
                    ~ ". Give each target its own unlinked_export_path, such as \"exports/{{ target.name }}\". "
                    ~ "To replace that export, run `dbt run-operation unlinked.export_results --args '{overwrite: true}'`."
                ) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
{% endmacro %}
