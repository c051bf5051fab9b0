version: 2

models:
  - name: unlinked_experiment_export
    description: >
      Building it writes the experiment results as Parquet, to the directory in
      `unlinked_export_path`. A failed health or retention test doesn't stop it. One row per file.
    config:
      enabled: "{{ (target.type == 'duckdb' and var('unlinked_export_path', none) not in [none, '', false] and ('experiments' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {})))) | as_bool }}"
      pre_hook: "{{ unlinked.export_during_build('experiments') }}"
      meta: &meta
        export_path: "{{ var('unlinked_export_path', '') | as_text }}"
    columns: &files
      - name: result
        description: The relation that was exported.
      - name: file
        description: Its Parquet file.
      - name: row_count
        description: The rows in that file.

  - name: unlinked_survey_export
    description: >
      Building it writes the survey results as Parquet, to the directory in `unlinked_export_path`.
      One row per file.
    config:
      enabled: "{{ (target.type == 'duckdb' and var('unlinked_export_path', none) not in [none, '', false] and ('survey_questions' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {})))) | as_bool }}"
      pre_hook: "{{ unlinked.export_during_build('surveys') }}"
      meta: *meta
    columns: *files

  - name: unlinked_publication
    description: >
      Building it copies the results and a backup to the PostgreSQL schema in `unlinked_publish_to`.
      A held day, or a failed health or retention test, doesn't stop it.
    columns:
      - name: published_to
        description: That schema.
      - name: publication_id
        description: The id of the dbt invocation that built this model.
