{# On DuckDB, the folder of the tables that a Spark run wrote. None when this run does its own roll-up. #}
{% macro get_spark_directory() %}
    {{ return(unlinked.get_setting("spark_tables") if unlinked.supports_python_models() else none) }}
{% endmacro %}

{% macro read_spark_table(name) %}
    {{ return("read_parquet(" ~ unlinked.quote_literal(unlinked.get_spark_directory() ~ "/" ~ name ~ "/*.parquet") ~ ")") }}
{% endmacro %}

{# The body of a staging model: the block, or what Spark made of it. #}
{% macro define_staging_model() %}
    {{ config(enabled=unlinked.is_enabled("experiments"), materialized="table", file_format="parquet") }}
    {% do unlinked.validate_full_read() %}
    {% if unlinked.get_spark_directory() %}
        select * from {{ unlinked.read_spark_table(this.identifier) }}
    {% elif unlinked.is_enabled("experiments") %} {{ caller() }}
    {% endif %}
{% endmacro %}
