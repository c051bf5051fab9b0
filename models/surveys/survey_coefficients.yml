version: 2

models:
  - name: survey_coefficients
    description: >
      The logistic regression of the true answer on the question's `covariates`. One row per
      question, wave and term.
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
      - name: term
        data_type: varchar
        description: >
          `intercept`, a numeric column's name, or `column=value`. The reference level of a text
          column is its most frequent value, and has no row.
      - name: respondents
        data_type: bigint
        description: People in the fit, who have an answer and every covariate.
      - name: coefficient
        data_type: double
        description: The change in the log odds of a true yes.
      - name: std_error
        data_type: double
        description: The standard error, design-based if the question has a sampling design.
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
