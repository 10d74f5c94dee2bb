"""Keeps the bucket in line with geo-target. `steps.py` tells a run from start to end."""
