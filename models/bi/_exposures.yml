version: 2

exposures:
  - name: unlinked_experiment_dashboard
    label: Experiment dashboard
    type: dashboard
    description: >
      Each experiment's plan or decision, its metrics by role and by segment, trends, methods and
      health. `python -m unlinked.dashboard` builds it from the results or their Parquet export.
    owner: {name: unlinked}
    depends_on:
      - ref('unlinked', 'experiment_results')
      - ref('unlinked', 'experiment_results_daily')
      - ref('unlinked', 'experiment_health')
      - ref('unlinked', 'experiment_segment_tests')
      - ref('unlinked', 'metric_moments')
      - ref('unlinked', 'experiment_decisions')
      - ref('unlinked', 'experiment_verdicts')
      - ref('unlinked', 'experiment_summaries')
      - ref('unlinked', 'experiment_changes')
      - ref('unlinked', 'experiment_phases')
      - ref('unlinked', 'experiment_plans')
      - ref('unlinked', 'event_retention_status')
    config:
      enabled: "{{ (target.type == 'duckdb' and ('experiments' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {})))) | as_bool }}"

  - name: unlinked_survey_dashboard
    label: Survey dashboard
    type: dashboard
    description: >
      Each question's estimates and intervals, with the epsilon that they cost. It is a page of the
      same HTML file as the experiments.
    owner: {name: unlinked}
    depends_on:
      - ref('unlinked', 'survey_results')
      - ref('unlinked', 'survey_comparisons')
      - ref('unlinked', 'survey_coefficients')
    config:
      enabled: "{{ (target.type == 'duckdb' and ('survey_questions' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {})))) | as_bool }}"
