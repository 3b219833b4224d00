"""The background roles of the service."""
