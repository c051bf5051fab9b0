"""Disclosure control, for questions whose epsilon is too high to protect a respondent by itself.

Respondents are released in disjoint batches, and a released batch is never read again. Within a
batch, an atom is the respondents who are in the same published cells, and every atom holds
differing answers. So anyone can exchange responses with a member of their atom who answered
otherwise, and no figure of any run changes.

- `partitions`: which respondents are shown to be in no earlier batch.
- `batches`: when those respondents become a batch.
- `atoms`: which cells of a batch are published.
- `history`: what is stored between runs. `migration` reads its earlier format.
"""

MAX_UNPROTECTED_EPSILON = 3 + 1e-9
"""Up to this privacy loss, give or take rounding, the randomization protects each respondent."""
