"""Trains the network that classifies the proposals of the control detector."""
