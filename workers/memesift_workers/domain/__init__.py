"""The rules of moderation, as data classes and pure functions. Nothing here calls a server."""
