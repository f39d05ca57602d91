"""Operating knowledge: app cards and general tips, loaded from Markdown."""
