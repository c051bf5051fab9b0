version: 2

models:
  - name: survey_comparisons
    description: >
      Differences in a category's share: each segment value against the largest one in its
      breakdown, and each wave against the first. One row per question, category and comparison.
    config:
      contract: {enforced: true}
    columns:
      - name: survey_id
        data_type: varchar
        description: The survey.
      - name: question_id
        data_type: varchar
        description: The question within the survey.
      - name: wave
        data_type: varchar
        description: The value in the question's `wave_column`. Null if it has none.
      - name: category
        data_type: varchar
        description: The true answer whose share is compared.
      - name: segment_name
        data_type: varchar
        description: A column named in `segment_by`, or `wave` for a comparison of waves.
      - name: segment_value
        data_type: varchar
        description: The segment value or wave that is compared.
      - name: reference_value
        data_type: varchar
        description: The value with the most respondents, or the first wave.
      - name: difference
        data_type: double
        description: The `estimate_raw` of `segment_value` minus that of `reference_value`.
      - name: std_error
        data_type: double
        description: The standard error, allowing for shared respondents, clusters and strata.
      - name: ci_lower
        data_type: double
        description: The lower end of the confidence interval at `unlinked_alpha`.
      - name: ci_upper
        data_type: double
        description: The upper end of that interval.
      - name: p_value
        data_type: double
        description: Two-sided, against zero, and not adjusted for multiple tests.
      - name: status
        data_type: varchar
        description: "`ok`, or the reasons why figures are null or need care, separated by `;`."
