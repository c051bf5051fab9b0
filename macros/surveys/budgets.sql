{# The budgets of the project's epsilon_budget tests, so that `status` can report an excess. #}
{% macro select_epsilon_budgets() %}
    select cast(null as varchar) as survey_id, '' as scope, cast(null as double) as budget
    {% for node in (graph.nodes.values() if execute else [])
        if node.get("test_metadata") and node.test_metadata.name == "epsilon_budget" %}
            {% set arguments = node.test_metadata.kwargs %}
        union all
        select
            {{ "null" if arguments.get("survey_id") is none
                else unlinked.quote_literal(render(arguments.survey_id | string)) }},
            {{ unlinked.quote_literal(render(arguments.get("per", "survey") | string)) }},
            try_cast(
                {{ unlinked.quote_literal(render(arguments.get("budget") | string)) }} as double
            )
    {% endfor %}
{% endmacro %}
