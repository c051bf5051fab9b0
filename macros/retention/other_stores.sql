{# The other stores that the connection can see, each with the rows of its retention table, if it has one. #}
{% macro list_other_stores(store) %}
    {% set stores = [] %}
    {% for other in unlinked.find_tables(store.identifier) if unlinked.format_table_name(other) != unlinked.format_table_name(store) %}
        {% set table = unlinked.get_retention_table(other) %}
        {% set rows = unlinked.fetch_rows("select * from " ~ table ~ " where is_events") if load_relation(table) else [] %}
        {% do stores.append({
            "relation": other,
            "name": unlinked.format_table_name(other),
            "target": rows[0].written_by if rows else none,
            "event_tables": fromjson(rows[0].event_tables) if rows else none,
            "retention": rows,
        }) %}
    {% endfor %}
    {{ return(stores) }}
{% endmacro %}

{#
    Called before `store` is created. A store of the same target in another schema means that the
    package's location changed, and the new store would lack the days that have been purged.
#}
{% macro validate_no_other_store(store) %}
    {% for other in unlinked.list_other_stores(store) %}
        {% set is_in_target_schema = other.name == unlinked.format_table_name(
            {"database": target.database if store.database else none, "schema": target.schema, "identifier": store.identifier}
        ) %}
        {% if other.target == unlinked.describe_target() or other.target is none and is_in_target_schema %}
            {% do unlinked.raise_error(
                "this target already has a store, " ~ other.name ~ ", and a second one at " ~ unlinked.format_table_name(store)
                ~ " would lack every purged day. Nothing was stored. Change the package's `+schema` or `+database` back. "
                ~ "To move the store, run unlinked.backup with the old setting and unlinked.restore with the new one, then drop "
                ~ other.name ~ "."
            ) %}
        {% endif %}
    {% endfor %}
{% endmacro %}

{#
    One target owns the purging of a table: the first to purge it while no other store read it, or the
    last to pass take_ownership. Only the owner may delete `partitions` that another store needs.
    Returns whether this target is the owner.
#}
{% macro validate_purge_owner(store, tables, partitions, take_ownership) %}
    {% if take_ownership %} {{ return(true) }} {% endif %}
    {% set this_target = unlinked.describe_target() %}
    {% set table_names = unlinked.format_table_names(tables) %}
    {% set advice = " Nothing was deleted. Purge from production only. If this is production, add `take_ownership: true` once." %}

    {% set owner = unlinked.fetch_rows(
        "select max_by(purged_by, purge_id) as name from (" ~ unlinked.select_purge_log_rows(tables) ~ ") as purge_log where is_owner"
    )[0].name %}
    {% if owner == this_target %} {{ return(true) }}
    {% elif owner %}
        {% do unlinked.raise_error(table_names | join(", ") ~ " is purged by " ~ owner ~ ", and this is " ~ this_target ~ "." ~ advice) %}
    {% endif %}

    {% set readers = [] %}
    {% for other in unlinked.list_other_stores(store) if other.event_tables is none or other.event_tables | select("in", table_names) | list %}
        {% do readers.append(other) %}
        {% for partition in partitions if not unlinked.is_deletable_for(other.retention, partition) %}
            {% do unlinked.raise_error(
                other.name ~ ", the store of " ~ (other.target or "another target") ~ ", still needs the events loaded on "
                ~ unlinked.format_day(partition.loaded_day) ~ ", and this is " ~ this_target ~ "." ~ advice
            ) %}
        {% endfor %}
    {% endfor %}
    {{ return(not readers) }}
{% endmacro %}

{% macro is_deletable_for(retention_rows, partition) %}
    {% set rows = retention_rows | selectattr("event_name", "eq", partition.event_name) | list if partition.event_name is not none else [] %}
    {# A name that only one of the two stores declares is undeclared in the other. #}
    {% set dates = (rows or retention_rows) | map(attribute="deletable_through_date") | list %}
    {{ return(dates and none not in dates and unlinked.get_day_number(dates | min) >= partition.loaded_day) }}
{% endmacro %}
