-- Version 3 of the pipeline's state: the guards keep nothing new on dsp-db.
SELECT
