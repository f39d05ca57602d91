"""The implementation of the Python API. Users import the public names from `mobile_agent`."""
