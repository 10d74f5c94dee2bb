-- Sorts only the keys and then fetches each row, so that rows flow at once and no outline is sorted
-- on disk. what; keys: a query of the keys; table; key, sorted_key: the columns of t and of k.
SELECT r.*
FROM ({keys} ORDER BY {key} OFFSET 0) AS k
CROSS JOIN LATERAL (SELECT {what} FROM {table} AS t WHERE ({key}) = ({sorted_key}) OFFSET 0) AS r
ORDER BY {sorted_key}
