{#
    A pending day's exact sums are in a table of their own, so that the day can be restated. The running
    sums include it already, so folding a day only deletes its rows (docs/storage.md).
#}
{% macro get_pending_table(store) %}
    {{ return(unlinked.get_suffixed_relation(store, "pending")) }}
{% endmacro %}

{% macro select_empty_pending() %}
    select {{ unlinked.select_typed_columns(unlinked.get_pending_columns()) }} where false
{% endmacro %}

{# Completes any write that a crash interrupted, and creates the pending table if it is missing. #}
{% macro open_store(store) %}
    {% set pending = unlinked.get_pending_table(store) %}
    {% do unlinked.finish_rewrite(store) %} {% do unlinked.finish_rewrite(pending) %}
    {% do unlinked.create_missing_table(pending, unlinked.select_empty_pending()) %}
{% endmacro %}

{# The rows whose batch the store has from the same write. Others are left by a restatement, a restore or a crash. #}
{% macro select_pending_days(store) %}
    select pending.*
    from {{ unlinked.get_pending_table(store) }} as pending
    semi join
        (select * from {{ store }} where kind = 'ledger') as ledger using (
            experiment_id, metric, batch_date, write_id
        )
{% endmacro %}

{# A relation of the stored batches, with `is_pending`: whether they can be restated. #}
{% macro read_pending_flags(context) %}
    (
        select experiment_id, metric, batch_day, write_id, pending.period is not null as is_pending
        from {{ context.ledger }} as ledger
        left join
            (
                select *
                from {{ unlinked.get_pending_table(context.store) }}
                where moment_id is null and period = 'outcome'
            ) as pending using (experiment_id, metric, batch_date, write_id)
    )
{% endmacro %}

{# Deletes the pending days that read a deleted partition, all earlier ones, and the rows that are out of date.
    `purged` is a query for the event_name and batch_day of partitions that the store doesn't yet know as deleted.
#}
{% macro fold_pending_days(store, purged=none) %}
    {% set pending, key = unlinked.get_pending_table(store), ["experiment_id", "metric", "period"] %}
    {% set row_key = (key + ["batch_date", "write_id"]) | join(", ") %}
    {% set query %}
        with
            batches as (select * from ({{ unlinked.select_pending_days(store) }}) as days where moment_id is null),

            deleted as (
                select event_name, batch_date, lost_write_id
                from ({{ unlinked.select_record_type(store, "source") }}) as partitions
                where is_deleted
                {% if purged %}
                    union all
                    select event_name, {{ unlinked.convert_day_to_date("batch_day") }}, {{ 2 ** 62 }} from ({{ purged }}) as purged
                {% endif %}
            ),

            folded as (
                select {{ key | join(", ") }}, max(named.batch_date) as folded_through
                from (select *, {{ unlinked.unnest_array("event_names") }} as event_name from batches) as named
                inner join deleted
                    on named.event_name = deleted.event_name
                    and deleted.batch_date between reads_from and named.batch_date
                    and lost_write_id > write_id
                group by {{ key | join(", ") }}
            )

        select distinct {{ row_key }} from {{ pending }}
        except
        select {{ row_key }}
        from batches
        left join folded using ({{ key | join(", ") }})
        where coalesce(batch_date > folded_through, true)
    {% endset %}
    {% set obsolete = unlinked.create_temp_table("obsolete_days", query) %}
    {% if unlinked.count_rows(obsolete) and not unlinked.is_history_awaited(store) %}
        {% do unlinked.delete_rows(pending, "(" ~ row_key ~ ") in (select " ~ row_key ~ " from " ~ obsolete ~ ")") %}
    {% endif %}
{% endmacro %}

{# Migrated days stay pending until the readout has written their results. On Spark they do for one run. #}
{% macro is_history_awaited(store) %}
    {% set condition = "migrated_by is not null" if unlinked.supports_python_models() else "migrated_by = '" ~ invocation_id ~ "'" %}
    {{ return(
        not unlinked.find_model_relation("unlinked_readout")
        and unlinked.count_rows(unlinked.get_pending_table(store), condition) > 0
    ) }}
{% endmacro %}

{# A pre-hook of the last model: the readout has been written, so a migration's days can be folded. #}
{% macro fold_migrated_days() %}
    {% set store = ref("unlinked", "unlinked_store") %}
    {% if execute and unlinked.supports_python_models() and not unlinked.get_spark_directory()
        and unlinked.count_rows(unlinked.get_pending_table(store), "migrated_by is not null") %}
        {% do unlinked.fold_pending_days(store) %}
    {% endif %}
{% endmacro %}
