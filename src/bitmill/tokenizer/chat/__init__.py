"""Renders and encodes chats. docs/architecture.md explains how forged tokens are prevented."""
