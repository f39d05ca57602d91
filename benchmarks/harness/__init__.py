"""Components that the benchmark commands share."""
