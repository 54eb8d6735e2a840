"""Cases: what one is, how a file of them is read, how outputs are compared, and which comes next."""
