"""What a person is asked to decide, and what follows from the answer."""
