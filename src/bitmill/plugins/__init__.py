"""Plug-ins that servers load by their entry points."""
