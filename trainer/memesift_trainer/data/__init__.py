"""Read labelled tables into examples, and split them."""
