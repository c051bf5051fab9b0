{#
    dbt guesses a seed's types and reloads it by position. So `007` and `7` become one id, `2%` becomes 2,
    and reordered columns trade places, all in silence. The seed's file has none of these faults.
#}
{#
    An input as {"from": a relation, "columns": as get_input_columns gives them}. A seed is read from its
    file, as text. There, as in dbt, the text `null` is a blank, except in `literal_columns`.
#}
{% macro get_typed_input(role, required, optional, literal_columns=[]) %}
    {% set relation = unlinked.get_input(role) %}
    {% for seed, file in unlinked.get_input_seeds(role) %}
        {# A hook may have changed the table on purpose. #}
        {% if [seed.package_name, seed.name] == unlinked.get_input_path(role) and not seed.config["post-hook"] %}
            {% set described = [] %}
            {% for name, cell in file.header %}
                {% set text = unlinked.trim_whitespace(cell) %}
                {% if unlinked.normalize_header(name) not in literal_columns %}
                    {% set text = "case when lower(" ~ text ~ ") <> 'null' then " ~ text ~ " end" %}
                {% endif %}
                {% do described.append((name, {"sql": text, "type": "varchar"})) %}
            {% endfor %}
            {% set columns = unlinked.resolve_columns(described, unlinked.get_input_label(role), required, optional) %}
            {% do unlinked.validate_seed_freshness(seed, file, required + optional) %}
            {{ return({"from": file.sql, "columns": columns}) }}
        {% endif %}
        {% do unlinked.validate_seed_load(seed, file) %}
    {% endfor %}
    {{ return({"from": relation, "columns": unlinked.get_input_columns(role, required, optional)}) }}
{% endmacro %}

{# Text without the spaces, tabs, line ends and no-break spaces around it. #}
{% macro trim_whitespace(text) %}
    {{ return("trim(both concat(' ', chr(9), chr(10), chr(13), chr(160)) from " ~ text ~ ")") }}
{% endmacro %}

{# The readable seeds behind a role, as (seed, file) pairs. #}
{% macro get_input_seeds(role) %}
    {% set seeds = [] %}
    {% for seed in (unlinked.list_upstream_nodes(role) if execute and not flags.EMPTY else []) if seed.resource_type == "seed" %}
        {% do seeds.append((seed, unlinked.describe_seed(seed))) %}
    {% endfor %}
    {{ return(seeds | selectattr(1) | list) }}
{% endmacro %}

{# Compiling, as for the docs, must not fail on a seed that is yet to be reloaded. #}
{% macro is_only_compiling() %} {{ return(flags.WHICH in ("compile", "generate")) }} {% endmacro %}

{# The model or seed of a role, and the nodes that it is built from. #}
{% macro list_upstream_nodes(role) %}
    {% set package, name = unlinked.get_input_path(role) %}
    {% set nodes = graph.nodes.values() | selectattr("name", "eq", name) | selectattr("package_name", "eq", package) | list %}
    {% set visited_ids = [] %}
    {# The loop also visits the nodes that it appends. #}
    {% for child in nodes %}
        {% for id in child.depends_on.get("nodes", []) if id in graph.nodes and id not in visited_ids %}
            {% do visited_ids.append(id) %} {% do nodes.append(graph.nodes[id]) %}
        {% endfor %}
    {% endfor %}
    {{ return(nodes) }}
{% endmacro %}

{# The result of read_seed_file, with the seed's table and both sets of columns by normalized name. #}
{% macro describe_seed(seed) %}
    {# dbt's checksum is the SHA-256 of the file without its outer whitespace. #}
    {% if seed.checksum.checksum.startswith("e3b0c44298fc1c149afbf4c8996fb924") %}
        {% do unlinked.raise_error(
            "the seed file " ~ seed.original_file_path ~ " is empty, so `dbt seed` can't load it. Give it a header row."
        ) %}
    {% endif %}
    {% set table = api.Relation.create(seed.database, seed.schema, seed.alias) %}
    {% set table_columns = {} %}
    {% for name, type in unlinked.describe_relation(table) %}
        {% do table_columns.update({unlinked.normalize_header(name): {"sql": unlinked.quote_identifier(name), "type": type | lower}}) %}
    {% endfor %}
    {% set file = unlinked.read_seed_file(seed, table_columns | length) %}
    {% if not file %} {{ return(none) }} {% endif %}
    {% set file_columns = {} %}
    {% for name, cell in file.header %}
        {% do file_columns.update({unlinked.normalize_header(name): cell}) %}
    {% endfor %}
    {{ return(dict(file, columns=file_columns, table=table, table_columns=table_columns)) }}
{% endmacro %}

{# Refuses a file that differs from its table. Every row fills the first of `column_names`. #}
{% macro validate_seed_freshness(seed, file, column_names) %}
    {% if unlinked.is_only_compiling() or not file.mirrors_table %} {{ return(none) }} {% endif %}
    {% set is_filled = "lower(" ~ unlinked.trim_whitespace("cell") ~ ") not in ('', 'null')" %}
    {% if column_names | select("in", file.columns) | list != column_names | select("in", file.table_columns) | list
        or run_query(
            "select (select count(*) from (select " ~ file.columns[column_names[0]] ~ " as cell from " ~ file.sql
            ~ ") as cells where " ~ is_filled ~ ") <> (select count(*) from (select "
            ~ unlinked.cast_text(file.table_columns[column_names[0]].sql) ~ " as cell from " ~ file.table
            ~ ") as cells where " ~ is_filled ~ ")"
        )[0][0] %}
        {% do unlinked.raise_error(
            "the seed " ~ seed.name ~ " has other columns or rows in its file than in its table. "
            ~ "Run `dbt seed --full-refresh`. If that does not help, save the file as UTF-8 with "
            ~ "the header first and the same number of cells in every row."
        ) %}
    {% endif %}
{% endmacro %}

{# Refuses a table that dbt loaded wrongly, for a seed that is read through its table. #}
{% macro validate_seed_load(seed, file) %}
    {% if unlinked.is_only_compiling() %} {{ return(none) }} {% endif %}
    {% set shared_names = file.columns | select("in", file.table_columns) | list %}
    {% for name in shared_names if (file.columns | list).index(name) != (file.table_columns | list).index(name) %}
        {% do unlinked.raise_error(
            "the columns of the seed " ~ seed.name ~ " were reordered, and dbt reloads a seed "
            ~ "by position. Run `dbt seed --full-refresh`."
        ) %}
    {% endfor %}
    {% for name in ["respondent_id", "response_id", "unit_id", "alias_id"]
        if name in shared_names and not modules.re.match("varchar|string|text", file.table_columns[name].type) %}
        {% set id = "trim(" ~ file.columns[name] ~ ")" %}
        {% set has_merged_ids %}
            select count(distinct {{ id }}) > count(distinct try_cast({{ id }} as double))
            from {{ file.sql }}
            where try_cast({{ id }} as double) is not null
        {% endset %}
        {% if run_query(has_merged_ids)[0][0] %}
            {% do unlinked.raise_error(
                "dbt loaded " ~ name ~ " of the seed " ~ seed.name ~ " as numbers, which merges ids "
                ~ "that differ in leading zeros. Give the seed `column_types: {" ~ name
                ~ ": string}` and run `dbt seed --full-refresh`."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}
