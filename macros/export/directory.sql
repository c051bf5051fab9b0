{# The export directory, without a trailing slash. #}
{% macro get_export_directory(path=none) %}
    {% set parameter = "unlinked_export_path" if path is none else "path" %}
    {% set directory = unlinked.get_setting("export_path") if path is none else path %}
    {% if directory is none or directory is sameas false or not directory | string | trim %}
        {% do unlinked.raise_error("no export directory is set. Set the var unlinked_export_path, or add --args '{path: exports}'.") %}
    {% elif directory is not string or directory.lower().endswith(".parquet") %}
        {% do unlinked.raise_error(
            parameter ~ " is '" ~ directory ~ "'. Give a directory as text, such as \"exports\": each result gets a file in it."
        ) %}
    {% endif %}
    {{ return(directory.strip().rstrip("/")) }}
{% endmacro %}

{# `path` as a glob pattern that matches only itself. #}
{% macro escape_glob(path) %} {{ return(modules.re.sub("([*?[])", "[\\1]", path)) }} {% endmacro %}

{% macro is_existing_file(path) %}
    {% set pattern = unlinked.quote_literal(unlinked.escape_glob(path)) %}
    {{ return(run_query("select 1 from glob(" ~ pattern ~ ")") | length > 0) }}
{% endmacro %}

{# SQL has no mkdir, but a partitioned copy of no rows creates one level and writes nothing in it. #}
{% macro create_directory(directory) %}
    {% for level in modules.re.finditer("[^/\\\\]+", directory) if not modules.re.fullmatch("[.][.]?|~|[A-Za-z]:", level[0]) %}
        {% set path = directory[:level.end()] %}
        {% if unlinked.is_existing_file(path) %}
            {% do unlinked.raise_error("can't export to " ~ directory ~ ", because '" ~ path ~ "' is a file. Name another directory.") %}
        {% endif %}
        {% do run_query(
            "copy (select 1 as part, 1 as cell where false) to " ~ unlinked.quote_literal(path)
            ~ " (format parquet, partition_by (part), overwrite_or_ignore true)"
        ) %}
    {% endfor %}
{% endmacro %}
