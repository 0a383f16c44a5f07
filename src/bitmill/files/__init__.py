"""Reads users' files as bytes and as text, and writes files atomically."""
