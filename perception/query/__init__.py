"""Pure queries on a `Screen`: elements by label or point, switch states, label values and the page type."""
