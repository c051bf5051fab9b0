{#
    The keyed hash, which is part of the stored format (docs/storage.md).
    Arguments are SQL expressions unless they say otherwise.
#}
{# Public: a unit's cluster, from 0 to `clusters` - 1. Only hash version 1 uses the experiment and segment. #}
{% macro unit_cluster(key, experiment_id, unit_id, clusters, segment_name="'all'", hash_version=2) %}
    {% set salt = unlinked.compute_unit_salt(key, hash_version, experiment_id, segment_name) %}
    {{ return(unlinked.mask_low_bits(unlinked.get_cluster_bits(unlinked.compute_unit_digest(salt, unit_id)), clusters)) }}
{% endmacro %}

{# Public: a unit's own weight in one of `subsets` subsets. `weights` is "poisson" or "half_sample". #}
{% macro unit_weight(key, experiment_id, unit_id, subset, subsets, weights="poisson", segment_name="'all'", hash_version=2) %}
    {% do unlinked.validate_known_names([weights], unlinked.get_weight_thresholds(), "a kind of weights") %}
    {% set digest = unlinked.compute_unit_digest(unlinked.compute_unit_salt(key, hash_version, experiment_id, segment_name), unit_id) %}
    {% set panel = unlinked.mask_low_bits(subset, 8) %}
    {% set bucket = unlinked.mask_low_bits(
        unlinked.get_slice(unlinked.get_word(digest, unlinked.shift_right(panel, 2)), panel), unlinked.count_buckets(subsets)
    ) %}
    {{ return(unlinked.compute_weight(unlinked.compute_draw(unlinked.compute_salt(["'table'", key]), bucket, subset), weights)) }}
{% endmacro %}

{# Parts joined so that no two lists give the same text: each is preceded by its length. #}
{% macro join_parts(parts) %}
    {% set pieces = [] %}
    {% for part in parts %}
        {% do pieces.append(unlinked.cast_text("length(" ~ part ~ ")") ~ " || ':' || " ~ part) %}
    {% endfor %}
    {{ return(pieces | join(" || ")) }}
{% endmacro %}

{# 128 secret bits. Their fixed width lets an id follow directly, mostly within one SHA-256 block. #}
{% macro compute_salt(parts) %}
    {{ return("substr(" ~ unlinked.sha256(unlinked.join_parts(parts)) ~ ", 1, 32)") }}
{% endmacro %}

{% macro compute_unit_salt(key, hash_version, experiment_id, segment_name) %}
    {{ return(
        "case when " ~ hash_version ~ " = 1 then " ~ unlinked.compute_salt(["'unit'", key, unlinked.cast_text(experiment_id), segment_name])
        ~ " else " ~ unlinked.compute_salt(["'unit'", key]) ~ " end"
    ) }}
{% endmacro %}

{% macro compute_key_fingerprint(key) %}
    {{ return("substr(" ~ unlinked.compute_salt(["'fingerprint'", key]) ~ ", 1, 16)") }}
{% endmacro %}

{% macro compute_unit_digest(salt, unit_id) %}
    {{ return(unlinked.sha256(salt ~ " || " ~ unlinked.cast_text(unit_id))) }}
{% endmacro %}

{# The digest's last 16 bits. The cluster is their low end, so 2K clusters merge into K. #}
{% macro get_cluster_bits(digest) %}
    {{ return(unlinked.parse_hex_digits(digest, 61, 4)) }}
{% endmacro %}

{# Orders an arm's units by arrival day, and then by 40 bits of the digest. Only `other_through` refers to it. #}
{% macro get_queue_position(arrival_day, queue_bits) %}
    {{ return("cast(" ~ arrival_day ~ " as bigint) * " ~ 2 ** 40 ~ " + " ~ queue_bits) }}
{% endmacro %}

{% macro get_queue_bits(digest) %}
    {{ return(unlinked.parse_hex_digits(digest, 50, 10)) }}
{% endmacro %}

{# A digest starts with four words, and a word holds four slices of 15 bits. #}
{% macro get_word(digest, index) %}
    {{ return(unlinked.parse_hex_digits(digest, "cast(1 + 15 * (" ~ index ~ ") as int)")) }}
{% endmacro %}

{% macro get_slice(word, index) %}
    {{ return(unlinked.mask_low_bits(unlinked.shift_right(word, "15 * " ~ unlinked.mask_low_bits(index, 4)), 32768)) }}
{% endmacro %}

{# Buckets per panel. Fewer than 128 would bias the variance down. #}
{% macro count_buckets(subsets) %}
    {{ return("least(greatest(" ~ subsets ~ ", 128), 8192)") }}
{% endmacro %}

{# The 16 draws of a bucket for one block of 16 subsets. #}
{% macro compute_draws_digest(salt, bucket, block) %}
    {{ return(unlinked.sha256(salt ~ " || " ~ unlinked.cast_text(bucket) ~ " || ':' || " ~ unlinked.cast_text(block))) }}
{% endmacro %}

{% macro compute_draw(salt, bucket, subset) %}
    {% set digest = unlinked.compute_draws_digest(salt, bucket, unlinked.shift_right(subset, 4)) %}
    {{ return(unlinked.get_slice(unlinked.get_word(digest, unlinked.mask_low_bits(unlinked.shift_right(subset, 2), 4)), subset)) }}
{% endmacro %}

{# Each distribution's cumulative probabilities, times 2^15 and rounded. #}
{% macro get_weight_thresholds() %}
    {{ return({"poisson": [12055, 24109, 30137, 32146, 32648, 32749, 32765], "half_sample": [16384]}) }}
{% endmacro %}

{% macro compute_weight(draw, weights) %}
    {% set steps = [] %}
    {% for threshold in unlinked.get_weight_thresholds()[weights] %}
        {% do steps.append("cast(" ~ draw ~ " >= " ~ threshold ~ " as int)") %}
    {% endfor %}
    {{ return("(" ~ steps | join(" + ") ~ ")") }}
{% endmacro %}
