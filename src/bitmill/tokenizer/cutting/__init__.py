"""Cuts text into parts: to fit a token budget, into chunks, or as it arrives in a stream."""
