"""Model file -> Spec. The format is told by content, and its quirks end in its reader."""
