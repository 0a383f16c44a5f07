"""Drop-in replacements for other libraries, built on bitmill. Import the one that you need."""
