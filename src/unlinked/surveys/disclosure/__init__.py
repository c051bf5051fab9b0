"""Disclosure control: which cells of a question may be published, given those published before.

- `tally`: a cell's counts, and the rules that a cell or a change in it must pass by itself.
- `history`: who was in each earlier release, by segment values only, and what it published.
- `cuts`: sums and differences of two breakdowns that would isolate a small group.
- `audit`: a proof that everyone could have given another answer, with the same published counts.
- `release`: applies all of these.
"""
