"""Self-hosted streaming moderation for memes."""
