{# Cells are stored as arrays, and added up as rows. These macros convert between the two. #}
{# An aggregate: a group's `value`s as an array, in the order of the expressions `order`. #}
{% macro collect_array(value, order) %}
    {% set fields = {} %}
    {% for expression in order %}
        {% do fields.update({"order_" ~ loop.index: expression}) %}
    {% endfor %}
    {% set items = "array_sort(array_agg(" ~ unlinked.build_struct(dict(fields, item_value=value)) ~ "))" %}
    {{ return(unlinked.transform_array(items, "item", "item.item_value")) }}
{% endmacro %}

{# A row for each element of `arrays`: `columns`, array_name, cell_index and cell_value. #}
{% macro select_cell_rows(relation, columns, arrays) %}
    {% for name in arrays %}
        select
            {{ columns | join(", ") }},
            '{{ name }}' as array_name,
            {{ unlinked.unnest_arrays({"cell_value": name}, "cell_index") }}
        from {{ relation }} as arrays
        where {{ name }} is not null {{ "union all" if not loop.last }}
    {% endfor %}
{% endmacro %}

{# A zero in every cell. `lengths` has `key`, array_name and cell_count. #}
{% macro select_zero_cells(lengths, key) %}
    select
        {{ key | join(", ") }},
        array_name,
        {{ unlinked.unnest_array(unlinked.list_integers(0, "cell_count - 1")) }} as cell_index,
        0 as cell_value
    from {{ lengths }} as lengths
    where cell_count > 0
{% endmacro %}

{# One row per `key`, with a column for each of `arrays`. `cells` has every cell once. #}
{% macro select_cell_arrays(cells, key, arrays) %}
    select
        {{ key | join(", ") }}
        {% for name in arrays %}
            , max(case when array_name = '{{ name }}' then cell_values end) as {{ name }}
        {% endfor %}
    from
        (
            select
                {{ key | join(", ") }},
                array_name,
                {{ unlinked.collect_array("cell_value", ["cell_index"]) }} as cell_values
            from {{ cells }} as cells
            group by {{ key | join(", ") }}, array_name
        ) as collected
    group by {{ key | join(", ") }}
{% endmacro %}

{# Likewise where `cells` may lack a cell or repeat it. Each of its rows also has its array's cell_count. #}
{% macro select_dense_arrays(cells, key, arrays) %}
    {% set columns = key | join(", ") ~ ", array_name" %}
    {% set sums %}(
        select {{ columns }}, cell_index, sum(cell_value) as cell_value
        from (
            select {{ columns }}, cell_index, cell_value from {{ cells }} as sparse
            union all
            {{ unlinked.select_zero_cells("(select distinct " ~ columns ~ ", cell_count from " ~ cells ~ " as sparse)", key) }}
        ) as padded
        group by {{ columns }}, cell_index
    ){% endset %}
    {{ unlinked.select_cell_arrays(sums, key, arrays) }}
{% endmacro %}

{# A row for each bucket of a histogram: `columns`, lower_edge, upper_edge, events, total and squares. #}
{% macro select_bucket_rows(relation, columns) %}
    select {{ columns | join(", ") }}, {{ unlinked.unnest_arrays(unlinked.get_bucket_arrays()) }}
    from
        (
            select {{ (columns + unlinked.get_bucket_arrays().values() | list) | join(", ") }}
            from {{ relation }} as records
            where bucket_events is not null
        ) as histograms
{% endmacro %}

{% macro select_bucket_arrays(buckets, key) %}
    select
        {{ key | join(", ") }}
        {% for element, name in unlinked.get_bucket_arrays().items() %}
            ,
            {{ unlinked.collect_array("cast(" ~ element ~ " as double)", ["lower_edge", "upper_edge"]) }}
            as {{ name }}
        {% endfor %}
    from {{ buckets }} as buckets
    group by {{ key | join(", ") }}
{% endmacro %}
