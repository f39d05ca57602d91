"""Dialects: the prompt and response formats of the Decision agent."""
