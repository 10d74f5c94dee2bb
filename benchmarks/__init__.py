"""Measurements and the soak test. docs/performance.md has the commands and the figures."""
