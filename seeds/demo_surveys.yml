version: 2

seeds:
  - name: demo_survey_questions
    description: >
      Synthetic. One sensitive question asked four ways (beside a birthday question, with 70/20/10
      balls, with no question ball, and five times over), a one-bit report, a question with three
      categories, a weighted cluster sample with a regression, and a panel over three quarters.
    config:
      enabled: "{{ project_name == 'unlinked' }}"
      full_refresh: true
      column_types: {p_sensitive: varchar, p_forced_yes: varchar, p_innocuous: varchar}
    data_tests:
      # The birthday and repeated surveys would fail this.
      - unlinked.epsilon_budget:
          name: demo_balls_meet_their_epsilon_budget
          arguments: {survey_id: synthetic_balls, budget: 2.08}

  - name: demo_survey_responses
    description: >
      Synthetic: no real person gave these answers. The true share of `had_abortion` is 15% (25%,
      15% and 6.7% by rising education). The true mean of `days_ill_per_week` is 2, and `smoking`
      is 60% never, 25% former and 15% current. The log odds of `paid_a_bribe` are 0.6, less 0.04 a
      year of age, less 0.2 in towns, plus 1.1 in the oversampled rural districts. `skipped_review`
      falls from 30% to 20% to 10%.
    config:
      enabled: "{{ project_name == 'unlinked' }}"
      full_refresh: true
      column_types: {respondent_id: varchar, answer: varchar}
