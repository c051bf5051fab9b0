analyses:
  - name: rollup_steps
    description: >
      The SQL of each step of the last run that rolled a day. Compile it, and read it under
      `target/compiled`.
