{% macro log_info(message) %}
    {% do log("unlinked: " ~ unlinked.escape_control_characters(message), info=true) %}
{% endmacro %}

{# An operation has no on-run-end hook, so its working tables are released here. #}
{% macro raise_error(message) %}
    {% if execute and flags.WHICH == "run-operation" and target.type == "spark" %}
        {% do unlinked.release_all() %}
    {% endif %}
    {% do exceptions.raise_compiler_error("unlinked: " ~ unlinked.escape_control_characters(message)) %}
{% endmacro %}

{# Messages quote definitions, and a terminal would obey their control characters. Newlines stay. #}
{% macro escape_control_characters(message) %}
    {% set escaped = namespace(text=message | string) %}
    {% for character in modules.re.findall("[\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f\\u202a-\\u202e\\u2066-\\u2069]", escaped.text) | unique %}
        {% set escaped.text = escaped.text.replace(character, character.encode("unicode_escape").decode()) %}
    {% endfor %}
    {{ return(escaped.text) }}
{% endmacro %}

{# The candidate that shares the most letter pairs with `name`, and how alike they are (0 to 1). #}
{% macro find_nearest_name(name, candidates) %}
    {% set pairs = "(?=(..))" %}
    {% set name_pairs = set(modules.re.findall(pairs, " " ~ name | lower ~ " ")) %}
    {% set scored = [] %}
    {% for candidate in candidates %}
        {% set candidate_pairs = set(modules.re.findall(pairs, " " ~ candidate | lower ~ " ")) %}
        {% do scored.append({
            "name": candidate,
            "similarity": 2 * (candidate_pairs.intersection(name_pairs) | length) / (candidate_pairs | length + name_pairs | length),
        }) %}
    {% endfor %}
    {{ return(scored | max(attribute="similarity")) }}
{% endmacro %}

{% macro validate_known_names(names, known, what) %}
    {% for name in names if name not in known %}
        {% do unlinked.raise_error(
            "'" ~ name ~ "' is not " ~ what ~ "." ~ (" Did you mean '" ~ unlinked.find_nearest_name(name, known).name ~ "'?" if known else "")
        ) %}
    {% endfor %}
{% endmacro %}
