def model(dbt, session):  # noqa: ANN001, ANN201
    dbt.config(materialized="table")
    from unlinked.surveys.pipeline import build_estimates

    return build_estimates(
        session,
        dbt.ref("unlinked", "unlinked_survey_questions"),
        dbt.ref("unlinked", "unlinked_survey_designs"),
        str(dbt.this),
    )
