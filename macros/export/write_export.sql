{#
    Replaces the files of `features` in `directory`. Every old file is truncated before the first new
    one is written, so an interrupted export leaves files of one run, and others that fail to open.
    Files of a disabled feature are truncated too. SQL can't delete a file, so the manifest lists them
    for the export model to delete.
#}
{% macro write_export(features, directory, overwrite=false) %}
    {% do unlinked.log_info("exporting " ~ features | join(" and ") ~ " to " ~ directory ~ "/, which dbt must be allowed to write to.") %}
    {% if "://" not in directory %} {% do unlinked.create_directory(directory) %} {% endif %}
    {% if not overwrite %} {% do unlinked.validate_export_owner(directory) %} {% endif %}

    {% set replaced_files, obsolete_files = [], [] %}
    {% for feature, names in unlinked.get_exported_names().items() %}
        {% set files = [] %}
        {% for name in names %} {% do files.append(name ~ ".parquet") %} {% endfor %}
        {% if feature in features %} {% do replaced_files.extend(files) %}
        {% elif not unlinked.has_estimates(feature) %}
            {% do obsolete_files.extend(files + [feature ~ "_manifest.json"]) %}
        {% endif %}
    {% endfor %}

    {% for feature in features %}
        {% do unlinked.write_export_manifest(directory, feature, obsolete_files) %}
    {% endfor %}
    {% for file in replaced_files + obsolete_files if unlinked.is_existing_file(directory ~ "/" ~ file) %}
        {% do unlinked.replace_file(directory ~ "/" ~ file, "select 1 where false", "format csv, header false") %}
    {% endfor %}
    {% set metadata = "unlinked_export_id: '" ~ invocation_id ~ "', unlinked_exported_at: '" ~ run_started_at.isoformat() ~ "'" %}
    {% for feature in features %}
        {% for name in unlinked.get_exported_names()[feature] %}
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
