def model(dbt, session):  # noqa: ANN001, ANN201
    dbt.config(materialized="table")
    from unlinked.surveys.scoring import build_designs

    return build_designs(session, dbt.ref("unlinked", "unlinked_survey_questions"))
