"""The moderators' pages, the HTTP API and the report."""
