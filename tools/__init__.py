"""Scripts and downloads for working on bitmill. None of this is installed."""
