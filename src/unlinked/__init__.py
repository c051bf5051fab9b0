"""A/B test estimates from id-free moments, and randomized-response surveys."""

from unlinked.version import __version__, require_version

__all__ = ["__version__", "require_version"]
