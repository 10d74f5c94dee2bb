-- Each exported row's id and batch, once. id, batch: the columns' names; rows: the features.
COPY (
    SELECT exported_row_id AS {id}, exported_row_batch AS {batch}
    FROM {rows} AS t
    WHERE coalesce(exported_row_part, 1) = 1
) TO STDOUT (FORMAT csv, HEADER)
