"""The tasks of the live benchmark, their judges, and the code that runs and scores them."""
