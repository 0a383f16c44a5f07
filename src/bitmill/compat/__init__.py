"""Stand-ins for other libraries, which run on bitmill. Import the one that you need."""
