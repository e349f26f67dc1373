"""Score a bundle on labelled examples, and write reports."""
