"""Conversations, through a model's chat template. docs/architecture.md explains the defence."""
