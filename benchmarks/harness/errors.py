"""The error type of the benchmark commands."""

import click


class BenchmarkError(click.ClickException):
    """A measurement could not be completed."""
