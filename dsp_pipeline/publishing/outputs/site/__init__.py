"""The static site: a page for each territory, with its figures, downloads and map."""
