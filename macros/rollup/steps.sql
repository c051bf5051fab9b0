{#
    Builds one step as a working table, and returns its name. `storage` is:
        "plain"      for rows without ids, hashes or unprotected sums
        "sensitive"  for any other rows
        "parts"      for sensitive rows to which more may be appended
#}
{% macro build_step(context, name, query, storage="plain", is_appended=false) %}
    {% do context.statements.setdefault(name, query) %}
    {% if storage == "parts" %}
        {{ return(unlinked.extend_sensitive_temp_table(name, query, is_appended)) }}
    {% elif storage == "sensitive" %}
        {{ return(unlinked.create_sensitive_temp_table(name, query)) }}
    {% endif %}
    {{ return(unlinked.create_temp_table(name, query)) }}
{% endmacro %}

{# Builds a step as `steps[name]`. Parts are appended to those that `steps` has. #}
{% macro add_step(context, steps, name, query, storage="plain") %}
    {% do steps.update({name: unlinked.build_step(context, name, query, storage, name in steps)}) %}
{% endmacro %}

{# Keeps each step's first statement, for the analysis `rollup_steps`. None has an id or a key. #}
{% macro record_statements(context) %}
    {% set rows = [] %}
    {% for name, query in context.statements.items() %}
        {% set text = modules.re.sub("\n\\s*\n", "\n", query) %}
        {% do rows.append("(" ~ loop.index ~ ", " ~ unlinked.quote_literals([name, text]) ~ ")") %}
    {% endfor %}
    {% do unlinked.create_table(
        unlinked.get_suffixed_relation(context.store, "steps"),
        "select * from (values " ~ rows | join(", ") ~ ") as steps(step_index, step_name, step_sql)",
    ) %}
{% endmacro %}
