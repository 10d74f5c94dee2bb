"""The shapefile exporter: batches of model results become files and a map layer."""
