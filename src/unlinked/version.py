"""The library's version, which has to equal the dbt package's."""

__version__ = "0.3.0"


def require_version(package_version: str) -> None:
    """Refuse to run the Python models of another release's dbt package."""
    if package_version != __version__:
        raise RuntimeError(
            f"unlinked: the dbt package is version {package_version} but the Python library is "
            f"version {__version__}. Point `pip install` and packages.yml at the same release, "
            "then run `dbt deps`."
        )
