-- An expression: text that a spreadsheet will not run. A plain number is left alone. text.
CASE
    WHEN left({text}, 1) IN ('=', '+', '-', '@', E'\t', E'\r')
         AND {text} !~ '^[-+]([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?$'
    THEN '''' || {text}
    ELSE {text}
END
