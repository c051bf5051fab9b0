"""Definition seeds with the cells and line ends that dbt's own loaders misread."""

SEED_FILES = {
    "experiments": (
        "\ufeffExperiment ID,starts_on,ends_on,description,target_lift\r\n"
        '007,2 March 2026,,"two\nlines",0.5%\n'
        "  \n"
        "7,2026-03-02,2026/3/9,,\r\n"
        "open,20260302\n"
    ),
    "variants": "experiment_id,variant,is_control,allocation\n007,None,yes,90%\n007, 01 ,,10%\n",
    "metrics": (
        "metric,experiment_id,event_name,aggregation,quantile_level,event_filter\r\n"
        "a,007,driver's tip,sum,,\"City = O'Fallon | 'a, b'\"\r\n"
        "b,007,load,Event Quantile,95%,null\r\n"
    ),
}
STAGING_MODELS = [f"unlinked_{role}" for role in SEED_FILES]


def write_seed_files(project):
    for role, text in SEED_FILES.items():
        project.write(f"seeds/my_{role}.csv", text)
