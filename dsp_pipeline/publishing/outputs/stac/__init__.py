"""The STAC catalogue, which describes the files to programs."""
