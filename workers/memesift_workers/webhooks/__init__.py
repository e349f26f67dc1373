"""Deliver the feed to subscribers over HTTP, as the Standard Webhooks specification describes."""
