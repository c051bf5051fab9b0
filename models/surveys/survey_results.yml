version: 2

models:
  - name: survey_results
    description: >
      The estimated share of respondents in each category, with the randomization taken out, and
      what it cost them in privacy. One row per question, wave, category and segment value.
    config:
      contract: {enforced: true}
    columns:
      - name: survey_id
        data_type: varchar
        description: The survey.
      - name: question_id
        data_type: varchar
        description: The question within the survey.
      - name: design
        data_type: varchar
        description: How the answers were randomized.
      - name: wave
        data_type: varchar
        description: The value in the question's `wave_column`. Null if it has none.
      - name: category
        data_type: varchar
        description: >
          The true answer whose share is estimated. A yes/no question has only `yes`, and with two
          groups also `innocuous_yes`, `cheater` or `liar`.
      - name: segment_name
        data_type: varchar
        description: A column named in `segment_by`, or `all` for the whole question.
      - name: segment_value
        data_type: varchar
        description: >
          The value in that column, or `all`. `(blank)` holds respondents with no value, `(mixed)`
          those with several, and `(suppressed)` stands for all values
          below `unlinked_min_group_size`.
      - name: respondents
        data_type: bigint
        description: People with at least one answer. Each row without an id is one person.
      - name: answers
        data_type: bigint
        description: Answers counted. It exceeds `respondents` when people answered repeatedly.
      - name: blank_answers
        data_type: bigint
        description: >
          Rows with no answer. They are non-response and don't enter the estimate. Null where
          subtraction would show a small group's non-response.
      - name: effective_sample_size
        data_type: double
        description: >
          Kish's effective size for the weights, divided by the design effect of the clusters.
          It equals `respondents` without either.
      - name: estimate_raw
        data_type: double
        description: The unbiased share, which noise can push outside [0, 1]. Average this one.
      - name: estimate
        data_type: double
        description: >
          The nearest possible share to `estimate_raw`: within [0, 1], and summing to 1 over a
          question's `categories`. Report this one.
      - name: std_error
        data_type: double
        description: The standard error of `estimate_raw`, with the respondent as the unit.
      - name: ci_lower
        data_type: double
        description: The lower end of the confidence interval at `unlinked_alpha`, within [0, 1].
      - name: ci_upper
        data_type: double
        description: The upper end of that interval.
      - name: interval_is_exact
        data_type: boolean
        description: >
          True for a Clopper-Pearson interval. False for the approximation that repeated answers,
          varying probabilities or a sampling design need.
      - name: value_estimate
        data_type: double
        description: For `one_bit`, the mean value on the scale from `value_min` to `value_max`.
      - name: value_ci_lower
        data_type: double
        description: "`ci_lower` on that scale."
      - name: value_ci_upper
        data_type: double
        description: "`ci_upper` on that scale."
      - name: epsilon
        data_type: double
        description: >
          The privacy loss of one answer, or the largest if probabilities vary. Null if unbounded,
          and `status` then says why.
      - name: epsilon_total
        data_type: double
        description: >
          The largest loss that one respondent ran up over their answers to this question, in all
          waves. Null if unbounded.
      - name: survey_epsilon
        data_type: double
        description: >
          The sum of `epsilon_total` over the survey's questions: the most that anyone can have
          lost in the survey. Null if any question is unbounded.
      - name: status
        data_type: varchar
        description: "`ok`, or the reasons why figures are null or need care, separated by `;`."
      - name: alpha
        data_type: double
        description: One minus the confidence level, from the setting `unlinked_alpha`.
