"""The rows that changed between one publication of a state and the next."""
