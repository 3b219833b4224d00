"""The least-squares routine that all fits share."""
