{#
    Writes the results as Parquet, to `path` or else to unlinked_export_path. With `overwrite`, it
    replaces an export that another target wrote there.
#}
{% macro export_results(path=none, overwrite=false) %}
    {% set directory = unlinked.get_export_directory(path) %}
    {% set features = [] %}
    {% for feature, names in unlinked.get_exported_names().items() if unlinked.has_estimates(feature) %}
        {% for name in names if not load_relation(ref("unlinked", name)) %}
            {% do unlinked.raise_error(name ~ " is not built yet. Run `dbt run` first.") %}
        {% endfor %}
        {% do features.append(feature) %}
    {% else %}
        {% do unlinked.raise_error("the results are built on DuckDB. Export them from that target.") %}
    {% endfor %}
    {% do unlinked.write_export(features, directory, overwrite | string | lower == "true") %}
{% endmacro %}
