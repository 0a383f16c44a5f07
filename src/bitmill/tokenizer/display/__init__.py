"""Shows people what a tokenizer does. A user's text is never taken for markup or escapes."""
