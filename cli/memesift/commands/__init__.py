"""Implement the commands. `main` imports each only when it runs, to keep `--help` quick."""
