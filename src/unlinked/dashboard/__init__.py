"""Draws the result relations as one self-contained HTML file. Needs the `dashboard` extra."""
