"""The service: events in, verdicts out."""
