-- Version 3 of the pipeline's state: restores.
SELECT
