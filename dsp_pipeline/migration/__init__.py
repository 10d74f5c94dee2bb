"""Copies the source into both targets, measures, flags, reconciles and verifies."""
