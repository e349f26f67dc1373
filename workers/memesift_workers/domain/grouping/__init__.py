"""What makes two memes copies. The store applies it."""
