"""Cases: what one is, how outputs are compared, and how a file of them is read."""
