{#
    event_filter is data. A condition becomes SQL only by looking its column up among the events
    columns, its operator up in a table, and writing each value as a literal of the column's type.
#}
{# The regular expressions of the grammar. RE2, Java and Python read them alike. #}
{% macro get_filter_patterns() %}
    {% set quoted = "(?:'[^']*')+|(?:\"[^\"]*\")+" %}
    {% set text_operator = "(?i: (?:does +not +)?(?:starts? +with|contains?) )" %}
    {{ return({
        "quoted": quoted,
        "condition": "(?:(?:[=<>|]|" ~ text_operator ~ ") *(?:" ~ quoted ~ ")|[^;=<>| ]+|[=<>| ])+",
        "parts": "(?s)^([^=<>!]*?)([=<>!]+|" ~ text_operator ~ "|$)(.*)$",
        "value": " *(?:" ~ quoted ~ ")[^|]*|[^|]+",
    }) }}
{% endmacro %}

{# SQL for a filter's canonical text, in which padding, the case of column names and order don't matter. #}
{% macro normalize_event_filter(text) %}
    {% set patterns = unlinked.get_filter_patterns() %}
    {% set values = unlinked.transform_array(
        unlinked.extract_matches(unlinked.extract_match("item", patterns.parts, 3), patterns.value), "choice", "trim(choice)"
    ) %}
    {% set parts = [] %}
    {% for group in [1, 2] %}
        {% do parts.append("trim(" ~ unlinked.replace_all("lower(" ~ unlinked.extract_match("item", patterns.parts, group) ~ ")", "[ \t\r\n]+", " ") ~ ")") %}
    {% endfor %}
    {% do parts.append(unlinked.join_array("array_sort(" ~ values ~ ")", "'|'")) %}
    {% set condition = "nullif(trim(concat_ws(' ', " ~ parts | join(", ") ~ ")), '')" %}
    {% set conditions = unlinked.transform_array(unlinked.extract_matches(text, patterns.condition), "item", condition) %}
    {{ return("nullif(" ~ unlinked.join_array("array_sort(" ~ conditions ~ ")", "'; '") ~ ", '')") }}
{% endmacro %}

{# {"sql": a predicate that can't fail and is never null, "error": a message or none}. #}
{% macro render_event_filter(event_filter, columns) %}
    {% set predicates = [] %}
    {% for condition in modules.re.findall(unlinked.get_filter_patterns().condition, event_filter or "") | map("trim") | select %}
        {% set rendered = unlinked.render_filter_condition(condition, columns) %}
        {% if "error" in rendered %}
            {{ return({
                "sql": "false",
                "error": "In the metrics input, the event_filter condition `" ~ condition ~ "` " ~ rendered.error,
            }) }}
        {% endif %}
        {% do predicates.append(rendered.sql) %}
    {% endfor %}
    {{ return({"sql": "(" ~ (predicates | join(" and ") or "true") ~ ")", "error": none}) }}
{% endmacro %}

{# One condition as {"sql": ...} or {"error": ...}. #}
{% macro render_filter_condition(condition, columns) %}
    {% set patterns = unlinked.get_filter_patterns() %}
    {% set name, symbol, remainder = modules.re.match(patterns.parts, condition).groups() %}
    {% set null_test = modules.re.fullmatch("(?is)(.+?)\\s+is\\s+(not\\s+)?null", condition) if not symbol %}
    {% set operator = {"=": "=", "==": "=", "!=": "!=", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}.get(symbol)
        or (symbol | trim | lower if symbol.startswith(" ")) %}
    {% set tokens = modules.re.findall(patterns.value, remainder) | map("trim") | select | list %}
    {% if not null_test and not (name | trim and operator and tokens) %}
        {{ return({"error": "can't be read. Write a column, then =, !=, <, <=, >, >=, `starts with` or `contains` and a value, "
            ~ "or `is null` or `is not null`, as in `platform = ios|android; amount >= 10`."}) }}
    {% endif %}

    {% set name = unlinked.normalize_header(null_test[1] if null_test else name) %}
    {% if name not in columns or columns[name].type == "absent" %}
        {{ return({"error": "names the column " ~ name ~ ", which the events input lacks. Correct the name, or add the column."}) }}
    {% elif null_test %}
        {{ return({"sql": "(" ~ columns[name].sql ~ (" is not null)" if null_test[2] else " is null)")}) }}
    {% endif %}

    {% set values = [] %}
    {% for token in tokens %}
        {% if modules.re.fullmatch(patterns.quoted, token) %}
            {% do values.append(token[1:-1].replace(token[0] * 2, token[0])) %}
        {% elif token | lower == "null" %}
            {{ return({"error": "compares with null. Write `is null` or `is not null`, or quote the text 'null'."}) }}
            {% elif "*" in token %}
            {{ return({"error": "has a `*`, which is no wildcard here. Use `starts with`, `does not start with` or `contains`, "
                ~ "or put the value between straight quotes to match the `*` itself."}) }}
        {% elif modules.re.search("(?i)^['\"\u2018\u201c]|[=<>,]|\\s(and|or)\\s", token) %}
            {{ return({"error": "has a value that reads more than one way. Separate conditions with `;` and alternatives "
                ~ "with `|`, or put the whole value between straight quotes."}) }}
        {% else %} {% do values.append(token) %}
        {% endif %}
    {% endfor %}

    {% if "start" in operator or "contain" in operator %}
        {% set tests = [] %}
        {% for value in values %}
            {% do tests.append(
                "instr(" ~ unlinked.cast_column_text(columns[name]) ~ ", " ~ unlinked.quote_literal(value) ~ (") = 1" if "start" in operator else ") > 0")
            ) %}
        {% endfor %}
        {{ return({"sql": "(" ~ ("not " if "not" in operator else "") ~ "coalesce(" ~ tests | join(" or ") ~ ", false))"}) }}
    {% endif %}
    {% set is_ordering = operator not in ("=", "!=") %}
    {% if is_ordering and values | length > 1 %}
        {{ return({"error": "has several values. Give " ~ operator ~ " one value."}) }}
    {% endif %}
    {% set operands = unlinked.render_filter_operands(columns[name], values, is_ordering) %}
    {% if "error" in operands %} {{ return(operands) }} {% endif %}
    {% set comparison = operator ~ " " ~ operands.literals[0] if is_ordering else "in (" ~ operands.literals | join(", ") ~ ")" %}
    {{ return({"sql": "(" ~ ("not " if operator == "!=" else "") ~ "coalesce(" ~ operands.column ~ " " ~ comparison ~ ", false))"}) }}
{% endmacro %}

{#
    Both sides of a comparison in one type, as {"column": ..., "literals": [...]} or {"error": ...}.
    Text is equal only to the same text, and is ordered as a number or a date, never alphabetically.
#}
{% macro render_filter_operands(column, values, is_ordering) %}
    {% set is_integer_column = modules.re.fullmatch("u?(tiny|small|big|huge)?int(eger)?|long|decimal\\(\\d+, ?0\\)", column.type) %}
    {% set is_time_column = column.type == "date" or column.type.startswith("timestamp") %}
    {% set days = [] %}
    {% set literals = [] %}
    {% for value in values if modules.re.fullmatch("(19|20|21)[0-9]{2}-(0[1-9]|1[0-2])-[0-3][0-9]", value) %}
        {% set day = unlinked.get_day_number(modules.datetime.date(value[:4] | int, value[5:7] | int, 1)) + value[8:] | int - 1 %}
        {% if unlinked.format_day(day) == value %} {% do days.append(day) %} {% endif %}
    {% endfor %}

    {% if column.type == "boolean" %}
        {% for value in values | map("lower") if value in unlinked.get_boolean_spellings() %}
            {% do literals.append(unlinked.get_boolean_spellings()[value] | lower) %}
        {% endfor %}
        {% set operand, fix = column.sql, "Compare it with true or false." %}

    {% elif is_time_column or (is_ordering and days and not is_integer_column) %}
        {% set utc_offsets = unlinked.get_utc_offsets() %}
        {% do literals.extend(days) %}
        {% set operand = unlinked.convert_date_to_day(column.sql) if column.type == "date"
            else unlinked.convert_micros_to_day(utc_offsets, unlinked.parse_instant(utc_offsets, column)) %}
        {% set fix = "Compare it with a date, written as YYYY-MM-DD." %}

    {% elif is_integer_column and modules.re.fullmatch("(-?[0-9]{1,30};)+", values | join(";") ~ ";") %}
        {# A double would merge neighbouring 64-bit ids. #}
        {% for value in values if ";" not in value %} {% do literals.append(value | int) %}
        {% endfor %}
        {% set operand, fix = column.sql, "Compare it with a number." %}

    {% elif is_ordering or is_integer_column or modules.re.match("double|float|real|decimal", column.type) %}
        {% set type = "float" if column.type in ("float", "real") else "double" %}
        {% for value in values if modules.re.fullmatch("[-+]?([0-9]{1,30}[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?", value) %}
            {% do literals.append("try_cast('" ~ value | float ~ "' as " ~ type ~ ")") %}
        {% endfor %}
        {% set number = column.sql if modules.re.match("double|float|real", column.type)
            else "try_cast(" ~ unlinked.cast_text(column.sql) ~ " as double)" %}
        {# Both engines sort NaN above every number. #}
        {% set operand = "nullif(" ~ number ~ ", cast('NaN' as " ~ type ~ "))" %}
        {% set fix = "Compare it with a number. Text has no order here, so list versions or names with = and `|`." %}

    {% else %}
        {% for value in values %} {% do literals.append(unlinked.quote_literal(value)) %}
        {% endfor %}
        {% set operand, fix = unlinked.cast_text(column.sql), none %}
    {% endif %}

    {% if literals | length < values | length %}
        {{ return({"error": "has a value that can't be compared with a column of type " ~ column.type ~ ". " ~ fix}) }}
    {% endif %}
    {{ return({"column": operand, "literals": literals}) }}
{% endmacro %}
