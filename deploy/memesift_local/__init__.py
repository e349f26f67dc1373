"""Start the servers on one machine."""
