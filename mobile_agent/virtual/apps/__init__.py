"""The apps that are installed on the demo phone."""
