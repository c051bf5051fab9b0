def model(dbt, session):  # noqa: ANN001, ANN201
    dbt.config(materialized="table")
    from unlinked.export import finalize_export

    # The pre-hook in _exports.yml has written the files.
    return finalize_export(session, dbt.config.meta_get("export_path"), "surveys")
