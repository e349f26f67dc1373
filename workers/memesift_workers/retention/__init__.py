"""Delete stored data: on request, by age, and once nothing needs it."""
