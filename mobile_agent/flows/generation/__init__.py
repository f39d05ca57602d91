"""Generation of a flow from the records of a run."""
