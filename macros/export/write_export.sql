{#
    Replaces the files of `halves` in `directory`. Every old file is truncated before the first new
    one is written, so an interrupted export leaves files of one run, and others that fail to open.
    Files of a disabled half are truncated too. SQL can't delete a file, so the manifest lists them
    for the export model to delete.
#}
{% macro write_export(halves, directory, overwrite=false) %}
    {% do unlinked.log_info("exporting " ~ halves | join(" and ") ~ " to " ~ directory ~ "/, which dbt must be allowed to write to.") %}
    {% if "://" not in directory %} {% do unlinked.create_directory(directory) %} {% endif %}
    {% if not overwrite %} {% do unlinked.validate_export_owner(directory) %} {% endif %}

    {% set replaced_files, obsolete_files = [], [] %}
    {% for half, names in unlinked.get_exported_names().items() %}
        {% set files = [] %}
        {% for name in names %} {% do files.append(name ~ ".parquet") %} {% endfor %}
        {% if half in halves %} {% do replaced_files.extend(files) %}
        {% elif not unlinked.has_estimates(half) %}
            {% do obsolete_files.extend(files + [half ~ "_manifest.json"]) %}
        {% endif %}
    {% endfor %}

    {% for half in halves %}
        {% do unlinked.write_export_manifest(directory, half, obsolete_files) %}
    {% endfor %}
    {% for file in replaced_files + obsolete_files if unlinked.is_existing_file(directory ~ "/" ~ file) %}
        {% do unlinked.replace_file(directory ~ "/" ~ file, "select 1 where false", "format csv, header false") %}
    {% endfor %}
    {% set metadata = "unlinked_export_id: '" ~ invocation_id ~ "', unlinked_exported_at: '" ~ run_started_at.isoformat() ~ "'" %}
    {% for half in halves %}
        {% for name in unlinked.get_exported_names()[half] %}
            {% do unlinked.replace_file(
                directory ~ "/" ~ name ~ ".parquet",
                "select * from " ~ ref("unlinked", name),
                "format parquet, kv_metadata {" ~ metadata ~ "}",
            ) %}
        {% endfor %}
    {% endfor %}
{% endmacro %}

{# Writes a temporary file and renames it, so a reader that has the old file open keeps all of it. #}
{% macro replace_file(path, query, options) %}
    {% do run_query(
        "copy (" ~ query ~ ") to " ~ unlinked.quote_literal(path) ~ " (" ~ options ~ ", use_tmp_file true)"
    ) %}
{% endmacro %}
