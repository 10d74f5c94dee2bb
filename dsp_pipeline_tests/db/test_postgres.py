"""Quoting, COPY streams, comparisons and locks, with no registry around them."""

from contextlib import closing

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from dsp_pipeline.db.batches import chunk_bounds, each_batch, isolate
from dsp_pipeline.db.checksums import Side, differing_ids, row_digest
from dsp_pipeline.db.introspection import resolve_name
from dsp_pipeline.db.locks import Locks
from dsp_pipeline.db.postgres import Source, binary_rows, pipe, run, texts, value, values
from dsp_pipeline.db.sql import TRUE, fragment
from dsp_pipeline.errors import GuardError
from dsp_pipeline_tests.world import Messages

AWKWARD = 'it\'s 100% {a} \\ "b"; --'


def test_names_and_values_stay_text(first):
    query = fragment("SELECT {} AS {}", AWKWARD, Identifier(AWKWARD))
    cursor = first.cursor(row_factory=psycopg.rows.dict_row)

    assert cursor.execute(query.as_bytes(first)).fetchall() == [{AWKWARD: AWKWARD}]


@pytest.mark.parametrize(
    "items", [[], [AWKWARD, "", "NULL", " é\n", '","', "\\", "}"], ["a", None], [["a"], ["b"]]]
)
def test_lists_of_texts_arrive_as_they_were(first, items):
    assert value(first, fragment("SELECT {}::text[]", items)) == items


def test_source_refuses_writes_and_keeps_no_setting(server):
    with closing(Source(server)) as source:
        with pytest.raises(psycopg.errors.ReadOnlySqlTransaction), source.reading() as connection:
            connection.execute("CREATE TABLE written ()")
        with source.reading() as connection:
            assert value(connection, SQL("SHOW jit")) == "off"

        assert value(connection, SQL("SHOW jit")) == "on"


def test_pipe_carries_every_row_across_many_blocks(first, second):
    second.execute("CREATE TEMP TABLE piped (n int, letters text)")
    rows = SQL("SELECT n, repeat('é', n % 100) FROM generate_series(1, 20000) AS n")

    assert pipe(first, rows, second, Identifier("piped")) == 20_000

    totals = second.execute("SELECT sum(n) a, sum(length(letters)) b FROM piped").fetchone()
    assert totals == (20_000 * 20_001 // 2, 200 * 4950)


def test_connection_is_usable_after_a_copy_that_fails_or_is_given_up(first):
    with pytest.raises(psycopg.errors.DivisionByZero):
        list(binary_rows(first, SQL("SELECT 1 / (9 - n) FROM generate_series(1, 9) AS n")))
    with closing(texts(first, SQL("SELECT generate_series(1, 10000000)::text"))) as batches:
        assert bytes(next(batches)[0]) == b"1"

    assert value(first, SQL("SELECT 7")) == 7


def test_comparison_names_each_id_that_differs_and_no_other(first, second):
    def side(connection, changes):
        rows = "SELECT n::text, {} FROM generate_series(1, 9000) AS n, LATERAL ({}) AS v (text)"
        return Side.on(connection, fragment(rows, row_digest(SQL("n, text")), SQL(changes)))

    original = side(first, "SELECT CASE WHEN n <> 77 THEN '' END WHERE n <> 10")
    copy = side(second, "SELECT '' WHERE n NOT IN (9, 8000)")

    assert sorted(differing_ids(original, copy)) == [
        ("10", "extra"),
        ("77", "different"),
        ("8000", "missing"),
        ("9", "missing"),
    ]


def test_chunks_and_batches_leave_nothing_out(first):
    rows = SQL("generate_series(1, 7) AS numbers (n)")

    assert chunk_bounds(first, rows, Identifier("n"), 3, TRUE) == ["4", "7"]
    assert list(each_batch(["a", "b\n", ""], 2)) == [["a", "b\n"], [""]]


def test_only_the_refused_rows_are_left_out(first):
    first.execute("CREATE TEMP TABLE kept (n int CHECK (n % 5 > 0))")

    def insert(ids):
        run(first, fragment("INSERT INTO kept SELECT unnest({}::int[])", list(ids)))

    refused = isolate([str(n) for n in range(1, 12)], insert)

    assert sorted(refused) == ["10", "5"]
    assert "kept_n_check" in refused["5"]
    assert values(first, SQL("TABLE kept ORDER BY 1")) == [1, 2, 3, 4, 6, 7, 8, 9, 11]


def test_lock_is_named_while_held_and_free_afterwards(first, second):
    said = Messages()
    with Locks(first, 0, said).holding("the test"), pytest.raises(GuardError, match="the test"):
        Locks(second, 0, said).acquire("the test")

    Locks(second, 0, said).acquire("the test")

    assert said.infos == ["Another run holds the lock on the test; waiting up to 0 s."]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("Area", "Area"), ("AREA", "area"), ('"Area"', "Area"), ("nome", "Nome"), ("ab", None)],
)
def test_name_is_taken_as_written_or_in_its_only_other_case(written, meant):
    assert resolve_name(written, ["area", "Area", "Nome", "AB", "Ab"]) == meant
