"""The states of runs and attempts, and every change between them."""
