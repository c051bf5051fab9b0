name: unlinked
version: "0.3.0"
require-dbt-version: [">=1.12.0", "<2.0.0"]
profile: unlinked

# No `vars:` here: a package's vars reach the projects that install it. Defaults are in
# macros/config/settings.sql.

flags:
  send_anonymous_usage_stats: false

models:
  unlinked:
    +materialized: "{{ 'unlinked_view' if target.type == 'duckdb' else 'view' }}"
    +pre-hook: "{{ unlinked.validate_not_cloning() }}"

# Spark's session outlives a failed model, and would keep its ids and key. DuckDB gets no hook.
on-run-end: "{{ config(enabled=target.type == 'spark') }}{% if execute %}{% do unlinked.release_all() %}{% endif %}"

clean-targets: [target, logs]
