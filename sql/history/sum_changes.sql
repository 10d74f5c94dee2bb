-- Counts the rows of each kind of change. compared: compare_rows.sql.
SELECT count(*) FILTER (WHERE added) AS added, count(*) FILTER (WHERE reshaped) AS reshaped,
       count(*) FILTER (WHERE edited) AS edited, count(*) FILTER (WHERE moved) AS moved,
       count(*) FILTER (WHERE removed) AS removed,
       count(*) FILTER (WHERE reshaped OR edited OR moved) AS changed
FROM ({compared}
) AS compared
