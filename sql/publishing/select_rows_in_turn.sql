-- A theme's rows in some level 3 territories, one territory after another and each in key order.
-- A row's position is the sum of the sizes up to it, in key order over all of the territories.
-- Only the keys are sorted, so that rows flow at once and no outline is sorted on disk.
-- what; table; join, territory, is_among: place a row; ids: the territories in their turn;
-- size: a row's; key: the columns of t; named_key, sorted_key: the same as k names and gives them.
SELECT r.*, k.dsp_pipeline_turn, k.dsp_pipeline_position
FROM (
    SELECT {named_key}, dsp_pipeline_turn - 1 AS dsp_pipeline_turn,
           sum({size}) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) AS dsp_pipeline_position
    FROM {table} AS t
    {join}
    JOIN unnest({ids}::text[]) WITH ORDINALITY AS wanted (dsp_pipeline_wanted, dsp_pipeline_turn)
        ON dsp_pipeline_wanted = {territory}
    WHERE {is_among}
    ORDER BY dsp_pipeline_turn, dsp_pipeline_position
    OFFSET 0
) AS k
CROSS JOIN LATERAL (SELECT {what} FROM {table} AS t WHERE ({key}) = ({sorted_key}) OFFSET 0) AS r
ORDER BY k.dsp_pipeline_turn, k.dsp_pipeline_position
