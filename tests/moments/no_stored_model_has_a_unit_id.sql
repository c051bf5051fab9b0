{{ config(enabled=unlinked.is_enabled("experiments")) }}

-- Looks at the columns of every table that the package builds, after {{ ref("unlinked", "unlinked_store") }}.
select {{ unlinked.cast_text("null") }} as relation, {{ unlinked.cast_text("null") }} as column_name
where false
{% for node in (graph.nodes.values() if execute else []) if node.package_name == "unlinked"
    and node.resource_type == "model"
    and node.config.materialized not in ["view", "ephemeral"] %}
    {% for name, _ in unlinked.describe_relation(api.Relation.create(node.database, node.schema, node.alias))
        if name | lower in ["unit_id", "respondent_id", "unit_key"] %}
        union all
        select '{{ node.name }}', '{{ name }}'
    {% endfor %}
{% endfor %}
