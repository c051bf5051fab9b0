def model(dbt, session):  # noqa: ANN001, ANN201
    dbt.config(materialized="table")
    from unlinked.experiments.readout import Inputs, build_readout

    inputs = Inputs(
        experiments=dbt.ref("unlinked", "unlinked_experiments"),
        variants=dbt.ref("unlinked", "unlinked_variants"),
        metrics=dbt.ref("unlinked", "unlinked_metrics"),
        run_report=dbt.ref("unlinked", "unlinked_run_report"),
        checks=dbt.ref("unlinked", "unlinked_checks"),
        acknowledgements=dbt.ref("unlinked", "unlinked_acknowledgements"),
        enrollments=dbt.ref("unlinked", "unlinked_enrolments"),
        batches=dbt.ref("unlinked", "unlinked_batches"),
        moments=dbt.ref("unlinked", "unlinked_moments"),
        windows=dbt.ref("unlinked", "unlinked_windows"),
        pending_days=dbt.ref("unlinked", "unlinked_pending_days"),
        source_counts=dbt.ref("unlinked", "unlinked_source_counts"),
        cluster_weights=dbt.ref("unlinked", "unlinked_cluster_weights"),
    )
    return build_readout(session, inputs, dbt.this)
