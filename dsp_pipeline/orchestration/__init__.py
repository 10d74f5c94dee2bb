"""Assets, checks, jobs, sensors and resources: the only package that imports Dagster."""
