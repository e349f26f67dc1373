"""One self-contained HTML file on a set of memes."""
