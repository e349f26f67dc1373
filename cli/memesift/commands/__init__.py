"""What each command does. `main` imports one only when it runs, to keep `--help` quick."""
