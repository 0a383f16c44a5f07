"""Trains a vocabulary, from one of the `blanks`: `counting` counts words, and a model learns."""
