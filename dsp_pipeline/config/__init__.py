"""Turns the Java jobs' files and environment variables into typed settings."""
