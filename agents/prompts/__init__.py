"""Prompt construction: templates, action schemas and images."""
