"""Runs a parsed flow on a device."""
