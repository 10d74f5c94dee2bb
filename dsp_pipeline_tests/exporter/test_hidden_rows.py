"""An export does not pass for whole while row security hides some of its rows."""


def test_row_security_stops_the_export_until_a_view_names_the_rows(model):
    model.add(1)
    model.add(2, map_id="m2")
    model.database.execute(
        "ALTER TABLE inference_results_testing ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY shown ON inference_results_testing USING (map_id = 'm1');"
        "CREATE VIEW results AS TABLE inference_results_testing; GRANT SELECT ON results TO writer"
    )

    code, _, errors = model.call("--batch")

    assert (code, model.folder.exists()) == (1, False)
    assert "Row security may hide rows of inference_results_testing" in errors
    model.export("--converter.table=results")
    assert model.numbers("merge/run1.shp") == [1, 2]
