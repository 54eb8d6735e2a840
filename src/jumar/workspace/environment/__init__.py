"""Give a slot the checkout's dependencies, and keep the checkout's other files and secrets from it."""
