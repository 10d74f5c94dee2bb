"""Clients for PostgreSQL and S3."""
