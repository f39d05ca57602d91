"""The agent loop, and the state that it keeps between steps."""
