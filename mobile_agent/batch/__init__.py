"""Runs a queue of tasks on several devices, on this host or on a Ray cluster."""
