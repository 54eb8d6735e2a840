"""Evidence beyond the tests: what else a patch does. `search.look_for` is the way in."""
