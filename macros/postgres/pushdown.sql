{#
    DuckDB sends PostgreSQL a view's filters, and no aggregate or join. To have PostgreSQL count or
    match the rows of an input, these macros read its tables and filters from DuckDB's plan.
#}
{#
    The PostgreSQL side of an input view, or none if it reads nothing there. `tables` maps each name
    in the plan to its relation and columns. `is_plain` says that the view only projects, filters and
    unions those tables, with filters that PostgreSQL can apply, and leaves loaded_at as it is.
#}
{% macro describe_postgres_input(relation, columns) %}
    {% set plan_tables = unlinked.list_plan_tables(relation) if unlinked.list_postgres_databases() else [] %}
    {% set tables = {} %}
    {% for table in plan_tables %}
        {% if unlinked.is_in_postgres(table) %}
            {% do unlinked.validate_postgres_privileges(table, ["select"]) %}
            {% do tables.update({table.identifier: {
                "relation": table, "types": dict(unlinked.describe_relation(table)),
            }}) %}
        {% endif %}
    {% endfor %}
    {% if not tables %} {{ return(none) }} {% endif %}

    {% set input = {"relation": relation, "columns": columns, "tables": tables} %}
    {% set operators = unlinked.list_plan_operators("select 1 from " ~ relation) %}
    {% set names = operators | map(attribute="name") | list %}
    {{ return(dict(input, is_plain=(
        not names | reject("in", ["PROJECTION", "UNION", "FILTER", "POSTGRES_SCAN"]) | list
        and names | select("eq", "POSTGRES_SCAN") | list | length == tables | length == plan_tables | length
        and unlinked.has_typed_times(columns.loaded_at)
        and unlinked.find_raw_columns(input, columns.loaded_at) is not none
        and unlinked.list_postgres_scans(input) | map(attribute="is_exact") | min
    ))) }}
{% endmacro %}

{# The operators of a query's physical plan, each with the `filters` that its parents apply. #}
{% macro list_plan_operators(query) %}
    {% set plan = unlinked.fetch_rows("explain (format json) " ~ query)[-1].explain_value %}
    {% set operators = [] %}
    {% do unlinked.collect_plan_operators(fromjson(plan), [], operators) %}
    {{ return(operators) }}
{% endmacro %}

{% macro collect_plan_operators(nodes, filters, operators) %}
    {% for node in nodes %}
        {% do operators.append(dict(node, filters=filters)) %}
        {% set own_filters = [] %}
        {% if node.name == "FILTER" %}
            {# Above a projection, a filter's names are not those of the table's columns. #}
            {% set is_on_scan = node.children[0].name == "POSTGRES_SCAN" %}
            {% set own_filters = [node.extra_info.Expression if is_on_scan else "?"] %}
        {% endif %}
        {% do unlinked.collect_plan_operators(node.children, filters + own_filters, operators) %}
    {% endfor %}
{% endmacro %}

{# A plan's field as a list. DuckDB prints a list of one item as that item. #}
{% macro list_plan_items(operator, field) %}
    {% set items = operator.extra_info.get(field) or [] %}
    {{ return([items] if items is string else items) }}
{% endmacro %}

{#
    The scans that `select <select_list> from input where <condition>` makes. Each has its `table`,
    the `columns` that it reads, and a `from_clause` for PostgreSQL. That selects all the rows that
    meet `condition`, and if `is_exact`, no others.
#}
{% macro list_postgres_scans(input, condition="true", select_list="1") %}
    {% set query = "select " ~ select_list ~ " from " ~ input.relation ~ " where " ~ condition %}
    {% set scans = [] %}
    {% for scan in unlinked.list_plan_operators(query) if scan.name == "POSTGRES_SCAN" %}
        {% set table = input.tables[scan.extra_info.Table] %}
        {% set filters = [] %}
        {# An optional filter repeats one that a parent applies. #}
        {% for filter in scan.filters + unlinked.list_plan_items(scan, "Filters") if not filter.startswith("optional:") %}
            {% do filters.append(unlinked.translate_plan_filter(filter, table.types)) %}
        {% endfor %}
        {% do scans.append({
            "table": table.relation,
            "columns": unlinked.list_plan_items(scan, "Projections") | select("in", table.types) | list,
            "from_clause": "from " ~ unlinked.format_postgres_name(table.relation) ~ " as scanned where "
                ~ (filters | select | join(" and ") or "true"),
            "is_exact": none not in filters,
        }) %}
    {% endfor %}
    {{ return(scans) }}
{% endmacro %}

{#
    A plan's filter in PostgreSQL's SQL, or none unless it only compares columns with constants.
    Text is never ordered, because the collations differ. The plan doesn't quote column names.
#}
{% macro translate_plan_filter(filter, column_types) %}
    {% set names = [] %}
    {% for name in column_types | sort(reverse=true, case_sensitive=true) %}
        {% do names.append(modules.re.escape(name)) %}
    {% endfor %}
    {% set pattern = [
        "([<>]=? )?('(?:[^'\\\\]|'')*')(::(?:DATE|TIMESTAMP(?: WITH TIME ZONE)?))?",
        "(" ~ names | join("|") ~ ")(?![\\w(])",
        "(?:AND|OR|NOT|IS|NULL|IN|true|false)\\b|-?\\d+(?:\\.\\d+)?\\b|!=|[<>]=?(?= -?\\d)|[=(), ]",
        "(.)",
    ] | join("|") %}
    {% set tokens = [] %}
    {% for match in modules.re.finditer(pattern, filter, modules.re.DOTALL) %}
        {% set ordering, literal, time_type, name, unknown = match.groups() %}
        {% if unknown or ordering and not time_type %} {{ return(none) }} {% endif %}
        {% do tokens.append(unlinked.quote_identifier(name) if name else match[0]) %}
    {% endfor %}
    {{ return("(" ~ tokens | join ~ ")") }}
{% endmacro %}

{#
    For each of the input's tables, the quoted column that the view passes on unchanged as `column`.
    None if the view computes it. A filter on `column` reaches a scan unchanged only if it does not.
#}
{% macro find_raw_columns(input, column) %}
    {% set probe = {
        "varchar": "'unlinked probe'", "integer": "219912307", "bigint": "219912307",
        "uuid": "'21991230-0000-4000-8000-000000000007'", "date": "'2199-12-30'",
        "timestamp": "'2199-12-30 00:00:00.000007'",
        "timestamp with time zone": "'2199-12-30 00:00:00.000007+00'",
    }.get(column.type) %}
    {% if not probe %} {{ return(none) }} {% endif %}
    {% set query = "select 1 from " ~ input.relation ~ " where " ~ column.sql ~ " != " ~ probe %}
    {% set raw_columns = {} %}
    {% for scan in unlinked.list_plan_operators(query) if scan.name == "POSTGRES_SCAN" %}
        {% set filters = unlinked.list_plan_items(scan, "Filters") | join %}
        {% for name, type in input.tables[scan.extra_info.Table].types.items() %}
            {% if type | lower == column.type and "(" ~ name ~ " != " ~ probe in filters %}
                {% do raw_columns.update({scan.extra_info.Table: unlinked.quote_identifier(name)}) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return(raw_columns if raw_columns | length == input.tables | length else none) }}
{% endmacro %}
