"""Displays tokens for people to read. A user's text is never interpreted as markup or escapes."""
