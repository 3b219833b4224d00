"""Random nights on which much goes wrong, played through the service's own workers."""
