"""Infers who bought from sums over known units. No module here reads the generated purchases."""
