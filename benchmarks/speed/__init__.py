"""The figures of docs/speed.md and docs/scale.md."""
