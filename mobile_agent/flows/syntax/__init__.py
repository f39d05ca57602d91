"""The flow language: its commands, parser, formatter and validation."""
