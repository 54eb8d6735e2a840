"""The parts of a stage: what a checkout lends to a slot, and what it keeps from it."""
