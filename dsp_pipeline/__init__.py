"""Keeps a land-registry portal in step with a PostGIS database and publishes its downloads."""
