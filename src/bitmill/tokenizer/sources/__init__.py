"""Finds a model's files, on disk, on the hub or in a live object, and detects their format."""
