"""Provide what every other package uses: errors, settings, logging and reading users' files."""
