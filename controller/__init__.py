"""Device drivers, which capture screens and convert typed actions to input."""
