"""Measurements, which docs/performance.md describes, and the soak test of docs/development.md."""
