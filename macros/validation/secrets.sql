{# Refuses a profile under which the engine would write keys or readable ids to a log or to disk. #}
{% macro validate_profile() %}
    {% set logging_settings = unlinked.find_logging_settings() %}
    {% if logging_settings %}
        {% do unlinked.raise_error(
            "this profile sets " ~ logging_settings | join(", ") ~ ", so the engine can log the key and unit ids. "
            ~ "Remove " ~ ("it" if logging_settings | length == 1 else "them") ~ " from this target in profiles.yml, "
            ~ "and delete the engine's log, which may already hold the key."
        ) %}
    {% endif %}
    {% if unlinked.is_shared_server() and unlinked.get_setting("allow_shared_server") | string | lower != "true" %}
        {% do unlinked.raise_error(
            "this target connects to a Spark server, where any SQL user can read the key from the environment. "
            ~ "Use `method: session`. If all of the server's users may hold the key, set the var "
            ~ "unlinked_allow_shared_server to true."
        ) %}
    {% endif %}
    {% do unlinked.validate_spill_settings() %}
{% endmacro %}

{% macro validate_spill_settings() %}
    {% set fix = unlinked.get_spill_fix() %}
    {% if fix and unlinked.get_setting("allow_spill") | string | lower != "true" %}
        {% do unlinked.raise_error(
            "this profile lets the engine spill readable unit ids to disk. " ~ fix
            ~ " To accept spilling, on an encrypted disk for example, set the var unlinked_allow_spill to true."
        ) %}
    {% endif %}
{% endmacro %}

{#
    The key ring as (secret, fingerprint, key_rank, is_alias); key_rank 1 is the newest key.
    Whitespace around a key is not part of it. Format 1 kept line breaks and tabs, so a key that has
    them gets a second row, an alias ranked after every key, for the experiments that began with it.
#}
{% macro select_keys() %}
    {% set whitespace = "[ \t\r\n]+" %}
    select
        secret,
        {{ unlinked.compute_key_fingerprint("secret") }} as fingerprint,
        cast(
            row_number() over (order by max(alias_flag), min(distance_from_end)) as int
        ) as key_rank,
        max(alias_flag) = 1 as is_alias
    from
        (
            select
                case when alias_flag = 1 then untrimmed else trimmed end as secret,
                alias_flag,
                distance_from_end
            from
                (
                    select
                        trim(part) as untrimmed,
                        {{ unlinked.replace_all("trim(part)", "^" ~ whitespace ~ "|" ~ whitespace ~ "$", "") }}
                        as trimmed,
                        instr(
                            reverse(',' || ring || ','), reverse(',' || part || ',')
                        ) as distance_from_end
                    from
                        (
                            select
                                ring,
                                {{ unlinked.unnest_array(unlinked.split_string("ring", ",")) }}
                                as part
                            from (select {{ unlinked.key_ring() }} as ring) as key_ring
                        ) as parts
                ) as spellings
            cross join (values (0), (1)) as flags(alias_flag)
            where trimmed <> '' and (alias_flag = 0 or untrimmed <> trimmed)
        ) as secrets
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
