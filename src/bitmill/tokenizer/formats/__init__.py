"""Reads a model's file into a Spec. Each format's quirks are confined to its reader."""
