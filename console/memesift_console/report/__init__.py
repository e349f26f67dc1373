"""Build a report on a set of memes, as one self-contained HTML file."""
