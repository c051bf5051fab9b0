"""Text that a user might choose, and that must stay text."""

MARKUP = "<b>\"x'</b>"
SCRIPT = "</script><i>é 50% #1"
EXPORT = "bi tool's/day=1/results"
LONG_NAME = "a_very_long_name_without_any_space_" * 4
