"""Model clients: endpoints, request transport, retries and model profiles."""
