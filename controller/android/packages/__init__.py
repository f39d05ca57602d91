"""Installing apps, clearing their data and changing their permissions."""
