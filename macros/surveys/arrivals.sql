{#
    Tells new respondents from released ones, by the checksums that disclosure/partitions.py writes.
    The values of `state` are those of its class State.
#}
{# Python adds each stored partition, and a row without a wave for each protected question. #}
{% macro select_no_survey_partitions() %}
    select
        cast(null as integer) as question_index,
        cast(null as varchar) as wave,
        cast(null as bigint) as first_slot,
        cast(null as bigint) as end_slot,
        cast(null as bigint) as size,
        cast(null as varchar) as checksum
    limit 0
{% endmacro %}

{# One row per respondent with an id, in each wave of a protected question. #}
{% macro select_survey_arrivals(scored_responses, partitions) %}
    with
        respondents as materialized(
            select
                question_index,
                wave,
                hash(person_id) as respondent_key,
                -- The engine's own hash may change between releases.
                cast('0x' || left(md5(any_value(person_id)), 15) as bigint) as id_hash,
                min(response_time) as response_time,
                min(row_index) as row_index,
                count(*) as row_count
            from {{ scored_responses }}
            semi join {{ partitions }} using (question_index)
            group by question_index, wave, respondent_key
        ),

        -- Without a checksum, `size` also counts the rows that have no id.
        slots as (
            select
                question_index,
                wave,
                unnest(range(first_slot, end_slot)) as slot,
                first_slot,
                checksum,
                size - if(checksum is null, coalesce(row_count, 0), 0) as size
            from {{ partitions }}
            left join (from respondents where id_hash is null) using (question_index, wave)
        ),

        ranked as materialized(
            select
                * exclude (response_time, row_index, row_count),
                row_number() over (members order by response_time, row_index) as arrival_rank,
                coalesce(arrival_rank <= size, false) as is_first,
                -- An export may list the newest respondents first.
                arrival_rank > count(*) over members - size as is_last
            from
                (
                    select *, id_hash % (select max(end_slot) from {{ partitions }}) as slot
                    from respondents
                    where id_hash is not null
                )
            left join slots using (question_index, wave, slot)
            window members as (partition by question_index, wave, first_slot)
        ),

        matches as (
            select
                question_index,
                wave,
                first_slot,
                {% for side in ["first", "last"] %}
                    left(md5(cast(sum(id_hash) filter (is_{{ side }}) as varchar)), 8)
                    = any_value(checksum) as has_{{ side }}_match,
                {% endfor %}
            from ranked
            group by question_index, wave, first_slot
        )

    select
        question_index,
        wave,
        respondent_key,
        slot,
        id_hash,
        case
            when checksum is null or has_first_match
            then if(is_first, 0, 1)
            when has_last_match
            then if(is_last, 0, 1)
            else 2
        end as state
    from ranked
    left join matches using (question_index, wave, first_slot)
{% endmacro %}

{% macro select_labelled_reports(reports, arrivals) %}
    select reports.*, coalesce(state, 3) as state
    from {{ reports }} as reports
    left join {{ arrivals }} using (question_index, wave, respondent_key)
{% endmacro %}

{% macro select_survey_id_sums(arrivals) %}
    select question_index, wave, slot, state, count(*) as size, sum(id_hash) as hash_total
    from {{ arrivals }}
    group by all
{% endmacro %}
