"""What `dsp init` takes for a declared area, a cancellation and a date."""

import pytest

from dsp_pipeline.onboarding.meanings import best_declared_area, date_order, uncancelled

HECTARES, SQUARE_KILOMETRES = 1e-4, 1e-6


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ({"size": [HECTARES * 1.04, HECTARES * 8]}, ("size", "ha")),
        ({"size": [HECTARES, HECTARES * 1.06, HECTARES * 8]}, None),
        ({"area_m2": [1.0, 0.99]}, ("area_m2", "m2")),
        ({"num_modulo": [SQUARE_KILOMETRES]}, None),
        ({"area": [HECTARES] * 2, "area_declarada": [HECTARES, 1]}, ("area_declarada", "ha")),
        ({"area": []}, None),
    ],
)
def test_declared_area_mostly_agrees_with_the_measured_one(ratios, expected):
    found = best_declared_area(ratios)

    assert (found and (found.column, found.unit)) == expected


@pytest.mark.parametrize(
    ("column", "statuses", "is_found"),
    [
        ("ind_status", ["PE", "CA"], True),
        ("situacao", ["AT"], True),
        ("estado", ["Activo", "ANULADO"], True),
        ("status", ["active", "Canceled"], True),
        ("state", ["CA", "TX"], False),
        ("status", ["active", "cancellation requested", "not cancelled"], False),
    ],
)
def test_cancellation_is_known_by_its_column_and_its_value(column, statuses, is_found):
    assert bool(uncancelled(column, statuses)) == is_found


@pytest.mark.parametrize(
    ("column", "sample", "expected"),
    [
        ("created", ["03/04/2016", "20/01/2015"], "day-first"),
        ("dat_criaca", ["03/04/2016", "1/20/2015 10:30"], "month-first"),
        ("dat_criaca", ["03/04/2016"], "day-first"),
        ("created", ["03/04/2016"], None),
        ("created", ["2016-04-03"], "day-first"),
        ("registro", ["12345"], None),
    ],
)
def test_dates_that_may_be_read_two_ways_are_not_used(column, sample, expected):
    assert date_order(column, sample) == expected
