{#
    The key ring as (secret, fingerprint, key_rank, is_alias); key_rank 1 is the newest key.
    Whitespace around a key is not part of it. Format 1 kept line breaks and tabs, so a key that has
    them gets a second row, an alias ranked after every key, for the experiments that began with it.
#}
{% macro select_keys() %}
    {% set whitespace = "[ \t\r\n]+" %}
    with
        parts as (
            select ring, {{ unlinked.unnest_array(unlinked.split_string("ring", ",")) }} as part
            from (select {{ unlinked.key_ring() }} as ring) as key_ring
        ),

        spellings as (
            select
                trim(part) as untrimmed,
                {{ unlinked.replace_all("trim(part)", "^" ~ whitespace ~ "|" ~ whitespace ~ "$", "") }}
                as trimmed,
                instr(reverse(',' || ring || ','), reverse(',' || part || ',')) as distance_from_end
            from parts
        ),

        secrets as (
            select if(is_alias, untrimmed, trimmed) as secret, is_alias, distance_from_end
            from spellings
            cross join (values (false), (true)) as flags(is_alias)
            where trimmed <> '' and (not is_alias or untrimmed <> trimmed)
        )

    select
        secret,
        {{ unlinked.compute_key_fingerprint("secret") }} as fingerprint,
        max(is_alias) as is_alias,
        row_number() over (order by max(secrets.is_alias), min(distance_from_end)) as key_rank
    from secrets
    group by secret
{% endmacro %}

{# Refuses weak keys in a relation of `select_keys`, and returns the fingerprints, newest last. #}
{% macro validate_keys(keys_relation) %}
    {% set keys = unlinked.fetch_rows(
        "select fingerprint, is_alias, length(secret) < 32 as is_short from " ~ keys_relation ~ " order by key_rank desc"
    ) %}
    {% set advice = " Make a key with `openssl rand -hex 32` and put it in DBT_ENV_SECRET_UNLINKED_KEYS." %}
    {% for key in keys if not key.is_alias %}
        {% if key.is_short %}
            {% do unlinked.raise_error(
                "key " ~ loop.index ~ " of " ~ loop.length ~ " in the ring is too short: it needs at least 32 characters." ~ advice
            ) %}
        {% elif key.fingerprint == "2d7297de8fe1be49" and not (unlinked.is_demo() and not unlinked.get_setting("inputs")) %}
            {% do unlinked.raise_error("the ring holds the demo's key, which is public." ~ advice) %}
        {% endif %}
    {% endfor %}
    {{ return(keys | map(attribute="fingerprint") | list) }}
{% endmacro %}
