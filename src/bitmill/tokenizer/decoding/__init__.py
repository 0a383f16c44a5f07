"""Turns ids back into text, all at once or as they arrive."""
