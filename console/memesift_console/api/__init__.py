"""The HTTP API, one module for each group of routes. The console's pages decide through it too."""
