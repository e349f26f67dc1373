"""Prepare and compare text: spelling, languages and tokens."""
