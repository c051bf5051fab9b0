{#
    A pre-hook of every model. `dbt clone` would replace tables that can't be rebuilt with views of
    another target's, and later runs could not append to them.
#}
{% macro validate_not_cloning() %}
    {% if execute and flags.WHICH == "clone" %}
        {% do unlinked.raise_error(
            "`dbt clone` would replace stored state with views, so " ~ this.identifier ~ " was not cloned. "
            ~ "Add `--exclude package:unlinked`. To copy the state to another target, restore a backup there."
        ) %}
    {% endif %}
{% endmacro %}
