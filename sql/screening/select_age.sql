-- When the copy of each table last changed, and how many of its rows are set aside. tables.
SELECT name, coalesce(
           (SELECT changed_at FROM dsp_pipeline.journal WHERE table_name = name AND kind <> 'repair' ORDER BY seq DESC LIMIT 1),
           (SELECT since FROM dsp_pipeline.history_start WHERE table_name = name)
       ) AS changed_at,
       (SELECT count(*) FROM dsp_pipeline.finding WHERE table_name = name AND rejected) AS set_aside
FROM unnest({tables}::text[]) AS name
