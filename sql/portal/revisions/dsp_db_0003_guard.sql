-- Version 3 of the pipeline's state: guard.
SELECT
