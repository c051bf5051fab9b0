{#
    `--empty` and `--sample` write their filter into the views that they build, where it outlasts the
    command. This refuses such a view anywhere upstream of the assignments and events.
#}
{% macro validate_unsampled_inputs() %}
    {% set nodes = {} %}
    {% for role in ["assignments", "events", "identities"] %}
        {% for node in unlinked.list_upstream_nodes(role) if node.resource_type == "model" %}
            {% do nodes.update({node.unique_id: node}) %}
        {% endfor %}
    {% endfor %}
    {% set relations = [] %}
    {% for node in nodes.values() %}
        {% do relations.append(api.Relation.create(database=node.database, schema=node.schema, identifier=node.alias)) %}
    {% endfor %}
    {% set definitions = unlinked.get_view_definitions(relations) %}

    {% set instant = "'(\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d[.\\d]*\\+00:00)'" %}
    {% set patterns = {
        "--empty": "(?is)\\(select \\* from [^()]+ where false (limit 0)\\)",
        "--sample": "(?is)\\(select \\* from [^()]+ where [^']+ >= " ~ instant ~ "[^']+ < " ~ instant,
    } %}
    {% for node in nodes.values() %}
        {% set name = unlinked.format_table_name(relations[loop.index0]) %}
        {% for flag, pattern in patterns.items() %}
            {% set match = modules.re.search(pattern, definitions.get(name, "")) %}
            {% if match and match[1] | lower not in node.raw_code | lower %}
                {% do unlinked.raise_error(
                    "the view " ~ name ~ " still has the filter of an earlier command with " ~ flag ~ ", which hides rows. "
                    ~ "Nothing was changed. Rebuild it with `dbt run --select " ~ node.name ~ "`."
                ) %}
            {% endif %}
        {% endfor %}
    {% endfor %}
{% endmacro %}
