{# Written out, so that it doesn't change when the store does. #}
{% macro spark__create_temp_table(name, query) %}
    {% set table = target.schema ~ "." ~ name %}
    {% do adapter.execute("drop table if exists " ~ table) %}
    {% do unlinked.execute_statement("create table " ~ table ~ " using parquet as " ~ query) %}
    {% do adapter.execute("create or replace temporary view " ~ name ~ " as select * from " ~ table) %}
{% endmacro %}

{# A cached view, whose spills are encrypted. #}
{% macro spark__create_sensitive_temp_table(name, query) %}
    {% do adapter.execute("drop view if exists " ~ name) %}
    {% do unlinked.execute_statement("cache table " ~ name ~ " as " ~ query) %}
{% endmacro %}

{#
    A cached view keeps the plans of all the steps under it, and the last steps would analyse hundreds of
    copies of those. So parts are written out, which cuts the plan. Each row is encrypted under the key
    ring and a random session variable, so that a file left by a crash can't be read, even with the ring.
#}
{% macro spark__extend_sensitive_temp_table(name, query, is_appended) %}
    {% set table = target.schema ~ "." ~ name %}
    {% set key = "unhex(sha2(concat_ws(',', session." ~ name ~ "_nonce, " ~ unlinked.key_ring() ~ "), 256))" %}
    {% if not is_appended %}
        {% do adapter.execute("declare or replace variable " ~ name ~ "_nonce string") %}
        {% do adapter.execute("set variable " ~ name ~ "_nonce = reflect('java.util.UUID', 'randomUUID')") %}
        {% set fields = [] %}
        {% for row in run_query("describe query select * from (" ~ query ~ ") as part") %}
            {% do fields.append(row[0] ~ " " ~ row[1]) %}
        {% endfor %}
        {% do adapter.execute("drop table if exists " ~ table) %}
        {% do adapter.execute("create table " ~ table ~ " (ciphertext binary) using parquet") %}
        {% do unlinked.execute_statement(
            "create or replace temporary view " ~ name ~ " as select decrypted.* from (select from_json(cast(aes_decrypt(ciphertext, "
            ~ key ~ ") as string), '" ~ fields | join(", ") ~ "', map('mode', 'FAILFAST')) as decrypted from " ~ table ~ ")"
        ) %}
    {% endif %}
    {% do unlinked.execute_statement(
        "insert into " ~ table ~ " select aes_encrypt(to_json(struct(*)), " ~ key ~ ") from (" ~ query ~ ") as part"
    ) %}
    {% do adapter.execute("refresh table " ~ name) %}
{% endmacro %}

{# Spark computes a cached view again if one that it was built from is dropped, so all go at the end. #}
{% macro spark__release_temp_tables(relations) %} {% endmacro %}

{# The session outlives a model. Only its own tables go, since another session may be rolling up. #}
{% macro spark__release_all() %}
    {% set views = run_query("show views like 'unlinked__*'") | selectattr(2) | map(attribute=1) | list %}
    {% for name in views %} {% do adapter.execute("drop view if exists " ~ name) %} {% endfor %}
    {% if views %}
        {% do unlinked.set_plan_options(false) %}
        {% for row in run_query("show tables in " ~ target.schema ~ " like 'unlinked__*'") if row[1] in views %}
            {% do adapter.execute("drop table if exists " ~ target.schema ~ "." ~ row[1]) %}
            {% do adapter.execute("drop temporary variable if exists " ~ row[1] ~ "_nonce") %}
        {% endfor %}
    {% endif %}
{% endmacro %}

{#
    Spark finds a cached view by comparing plans, and silently computes it again if its CTEs are numbered
    otherwise. So views keep their analysed plans, and CTEs are inlined. Those of users' views can't be, so
    always read assignments before events.
#}
{% macro spark__execute_statement(statement) %}
    {% do unlinked.set_plan_options(true) %}
    {% do adapter.execute(statement) %}
    {% do unlinked.set_plan_options(false) %}
{% endmacro %}

{% macro set_plan_options(is_enabled) %}
    {% for option in ["spark.sql.legacy.storeAnalyzedPlanForView", "spark.sql.legacy.inlineCTEInCommands"] %}
        {% do adapter.execute("set " ~ option ~ " = true" if is_enabled else "reset " ~ option) %}
    {% endfor %}
{% endmacro %}

{% macro spark__get_memory_limit() %} {{ return(none) }} {% endmacro %}

{% macro spark__create_table(relation, query) %}
    {% do run_query("drop table if exists " ~ relation) %}
    {% do unlinked.execute_statement("create table " ~ relation ~ " using parquet as " ~ query) %}
{% endmacro %}

{% macro spark__create_missing_table(relation, query) %}
    {% do adapter.execute("create table if not exists " ~ relation ~ " using parquet as " ~ query) %}
{% endmacro %}

{% macro spark__replace_rows(relation, condition, columns, query) %}
    {% do unlinked.rewrite_table(
        relation,
        "select " ~ columns ~ " from " ~ relation ~ " where not coalesce(" ~ condition ~ ", false)"
        ~ " union all select " ~ columns ~ " from (" ~ query ~ ") as inserted",
    ) %}
{% endmacro %}

{# Spark's own `uuid()` has its seed in the query plan. Java's is from SecureRandom. #}
{% macro spark__create_noise_secret(name) %}
    {% set uuid = "reflect('java.util.UUID', 'randomUUID')" %}
    {% do unlinked.spark__create_sensitive_temp_table(name, "select sha2(concat(" ~ [uuid, uuid, uuid] | join(", ") ~ "), 256) as secret") %}
{% endmacro %}

{# The copy is registered only once it is whole, so after a crash `finish_rewrite` can trust it. #}
{% macro spark__rewrite_table(relation, query) %}
    {% do unlinked.create_table(unlinked.get_suffixed_relation(relation, "rewrite"), query) %}
    {% do unlinked.finish_rewrite(relation) %}
{% endmacro %}

{% macro spark__finish_rewrite(relation) %}
    {% set copy = unlinked.get_suffixed_relation(relation, "rewrite") %}
    {% if run_query("show tables in " ~ copy.schema ~ " like '" ~ copy.identifier ~ "'") | length %}
        {% do unlinked.create_table(relation, "select * from " ~ copy) %}
        {% do run_query("drop table " ~ copy) %}
    {% endif %}
{% endmacro %}

{# One task writes one file, so a reader sees all of the rows or none. #}
{% macro spark__insert_by_name(relation, columns, query) %}
    {% do unlinked.execute_statement(
        "insert into " ~ relation ~ " (" ~ columns ~ ") select /*+ repartition(1) */ " ~ columns ~ " from (" ~ query ~ ") as inserted"
    ) %}
{% endmacro %}

{# Plain Parquet has no delete. #}
{% macro spark__delete_rows(relation, condition) %}
    {% do unlinked.rewrite_table(relation, "select * from " ~ relation ~ " where not coalesce(" ~ condition ~ ", false)") %}
{% endmacro %}

{% macro spark__update_rows(relation, values, condition) %}
    {% if unlinked.count_rows(relation, condition) %}
        {% set columns = [] %}
        {% for name in unlinked.list_columns(relation) %}
            {% do columns.append(
                "case when " ~ condition ~ " then " ~ values[name] ~ " else " ~ name ~ " end as " ~ name if name in values else name
            ) %}
        {% endfor %}
        {% do unlinked.rewrite_table(relation, "select " ~ columns | join(", ") ~ " from " ~ relation) %}
    {% endif %}
{% endmacro %}

{% macro spark__can_delete_from(relation) %}
    {{ return(relation.is_delta or relation.is_iceberg or relation.is_hudi) }}
{% endmacro %}

{% macro spark__has_transactions() %} {{ return(false) }} {% endmacro %}

{# Spark refuses a subquery that reads the environment inside an aggregate. #}
{% macro spark__declare_scalar(name, query) %}
    {% do adapter.execute("declare or replace variable " ~ name ~ " bigint") %}
    {% do adapter.execute("set variable " ~ name ~ " = (" ~ query ~ ")") %}
    {{ return("session." ~ name) }}
{% endmacro %}
