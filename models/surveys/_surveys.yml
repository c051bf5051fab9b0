version: 2

models:
  - name: unlinked_survey_questions
    description: >
      The `survey_questions` input as trimmed text, one row per question, with the settings and
      epsilon budgets that the Python models need. A seed is read from its file, so dbt's guessed
      types don't matter.

  - name: unlinked_survey_designs
    description: >
      One row per question and set of probabilities in use: the baseline and slope that turn an
      answer into an unbiased score, and its epsilon. Building it refuses impossible
      probabilities, undefined questions, unknown answers and invalid weights. It holds no answers
      or counts.
    config:
      enabled: &surveys_enabled "{{ target.type == 'duckdb' and ('survey_questions' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {}))) }}"
      pre_hook: "{{ unlinked.create_survey_counts() }}"

  - name: unlinked_survey_estimates
    description: >
      The rows of the three survey results, after disclosure control, and the history of the
      batches that each question has released. Each build reads the previous one, also under `--full-refresh`,
      so don't drop it. Read it through the result views.
    config:
      enabled: *surveys_enabled
      pre_hook: "{{ unlinked.create_survey_moments() }}"
