"""The tasks of `python -m benchmarks.suite`, and the code that runs and scores them."""
