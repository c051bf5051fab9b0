{% macro default__read_seed_file(seed, table_width) %}
    {% if not table_width %} {{ return(none) }} {% endif %}
    {# The columns are numbered, so nothing is sniffed. The spare ones reveal columns added since the load. #}
    {% set types = [] %}
    {% for index in range(table_width + 32) %}
        {% do types.append("cell_" ~ index ~ ": 'varchar'") %}
    {% endfor %}
    {# A CSV error would quote its line, so bad lines are skipped here and then missed by count. #}
    {% set arguments = unlinked.quote_literal(adapter.get_seed_file_path(seed))
        ~ ", delim = " ~ unlinked.quote_literal(seed.config.delimiter or ",")
        ~ ", quote = '\"', escape = '\"', auto_detect = false, hive_partitioning = false, ignore_errors = true"
        ~ ", strict_mode = false, null_padding = true, parallel = false, columns = {" ~ types | join(", ") ~ "}" %}
    {% set header = [] %}
    {% for row in run_query("select * from read_csv(" ~ arguments ~ ", header = false) limit 1") %}
        {% for name in row %}
            {% if name %} {% do header.append((name | string, "cell_" ~ loop.index0)) %} {% endif %}
        {% endfor %}
    {% endfor %}
    {{ return({"sql": "read_csv(" ~ arguments ~ ", header = true)", "header": header, "mirrors_table": true}) }}
{% endmacro %}
