"""The HTTP API. The console's own pages decide through it too."""
