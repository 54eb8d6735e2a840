"""Label-free evolution of the harness around a frozen model. See docs/evolve.md.

`method` starts, resumes and rolls back; `history` and `scores` read a run; `loop` is the method itself.
"""
