version: 2

models:
  - name: unlinked_store
    description: >
      The roll-up, where unit ids end. Each run adds the new days to its noisy running sums, and
      appends their unit counts and ledger rows. Once events are deleted it can't be rebuilt, so back it up.

  - name: unlinked_ledger
    description: The store's unit counts, row counts, totals and fingerprints, without its cells.

  - name: unlinked_enrolments
    description: >
      The store's `enrollment` records: each population's unit counts by day, cluster and subset, and
      the definition that the day was rolled under.

  - name: unlinked_windows
    description: >
      The store's `window` records: the units that a metric with a window starts to count on each
      day, and those whose window closes.

  - name: unlinked_pending_days
    description: >
      The exact sums of the days whose events the source still has, for restatement. Guard them as
      you do the events.

  - name: unlinked_batches
    description: >
      The store's `ledger` records: for each experiment, metric and day, the metric's spec and how
      many events were read, attributed and withheld.

  - name: unlinked_moments
    description: >
      The store's `moments` records: a population's running sums for one metric and period, with
      their noisy cells and the budget that they spend.

  - name: unlinked_source_counts
    description: >
      The store's latest `source` record of each partition: the rows of one loaded day and event
      name, the batch that counts them, and whether the source still has them.

  - name: unlinked_acknowledgements
    description: >
      The incidents that an operator has accepted with `unlinked.acknowledge`, each with the dates
      that it covers.

  - name: unlinked_checks
    description: >
      The registry of checks: each one's scope, severity, acknowledgement rule, and whether it blocks.

  - name: unlinked_cluster_weights
    description: >
      The public weight of each of 16 clusters in each of 256 subsets. Unless an experiment declares
      its sizes, its subset sums are its cluster sums times these weights.

  - name: cluster_moments
    description: >
      Noisy running sums by experiment, metric, arm, segment and cluster. A unit stays in one
      cluster, so the clusters' totals vary as the units' do.

  - name: subset_moments
    description: >
      Noisy weighted sums by experiment, metric, arm, segment and bootstrap subset. A unit keeps its
      weight in each subset for the whole experiment.

  - name: unlinked_run_report
    description: The latest run's blocking errors (`is_hold`) and notices, by experiment and metric.

  - name: unlinked_holds
    description: >
      The experiments and metrics that the latest run could not roll. It fails the run with their
      causes, after everything else has been stored.
