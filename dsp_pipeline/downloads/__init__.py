"""Publishes each territory's download files to the bucket."""
