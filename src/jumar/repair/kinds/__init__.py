"""The kinds of goal, and the evidence that agrees with each."""
