"""The records of a run, the events that carry them, and the run directory that stores them."""
