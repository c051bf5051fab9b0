version: 2

analyses:
  - name: survey_privacy_tradeoff
    description: >
      What each yes/no question's precision would be at other epsilons, with the same respondents.
      `best_std_error` is that of one answer each under the best design. Beside it are the error
      observed at the epsilon actually spent, the theoretical bound, which follows
      max(1/(epsilon² n), 1/n), the error of a direct question, and how many times more
      respondents privacy takes.
