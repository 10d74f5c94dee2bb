"""Clients for PostgreSQL, S3 and GeoServer."""
