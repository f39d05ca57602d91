"""Flows: instructions of plain steps, which run without a model and can be generated from runs."""
