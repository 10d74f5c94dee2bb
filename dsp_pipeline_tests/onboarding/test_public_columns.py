"""Which columns a draft publishes, decided from their values and with no server."""

import pytest

from dsp_pipeline.db.introspection import Column
from dsp_pipeline.imports.personal_values import EMAILS, PHONES, TAX_NUMBERS, personal_kinds
from dsp_pipeline.onboarding.public_columns import reason_to_keep_private

UNKNOWN = "not a measure or a short list of codes"


def reason(name, base, sample, is_link=False):
    return reason_to_keep_private(Column(name, base, base), sample, is_link)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (TAX_NUMBERS, "529.982.247-25"),
        (TAX_NUMBERS, "11.222.333/0001-81"),
        (TAX_NUMBERS, "vendido, CPF: 52998224725."),
        (TAX_NUMBERS, "078-05-1120"),
        (EMAILS, "Falar com <ines.reis@example.org>"),
        (PHONES, "(16) 3610-1234"),
        (PHONES, "ligar 16 99123-4567, à tarde"),
        (PHONES, "+351 912 345 678"),
        (PHONES, "tel. 3610-1234"),
    ],
)
def test_one_plainly_personal_value_among_many_is_enough(kind, value):
    assert personal_kinds(["sem pendências"] * 999 + [value]) == [kind]


@pytest.mark.parametrize(
    ("kind", "sample"),
    [
        (TAX_NUMBERS, ["52998224725", "11144477735", "unknown"]),
        (TAX_NUMBERS, ["11222333000181"]),
        (TAX_NUMBERS, ["1234567890"]),
        (TAX_NUMBERS, ["11144477735.00"]),
        (PHONES, ["16991234567", "1636101234"]),
        (PHONES, ["415-555-0132"]),
    ],
)
def test_bare_numbers_count_when_enough_of_them_fit(kind, sample):
    assert kind in personal_kinds(sample)


@pytest.mark.parametrize(
    "sample",
    [
        ["SP-3543402-52998224725A4F0B9C1D2E3F4A5B6C7D"],
        ["12.52998224725", "1636101234.5", "-20.1636101234"],
        ["2024-03-01 10:00:00.25+00", "2019-2020", "01/03/2024"],
        ["3543402", "14010-000", "0e37df36-f698-11e6-8dd4-cb9ced3df976"],
        [str(70_000_000_000 + n) for n in range(1000)],
        ["12 @ 3.50"],
        [],
    ],
)
def test_ids_measures_and_dates_are_not_taken_for_personal(sample):
    assert personal_kinds(sample) == []


@pytest.mark.parametrize(
    ("name", "base", "sample"),
    [
        ("num_modulo", "float8", ["1", "0.4812"]),
        ("area_ha", "int4", ["12", "340"]),
        ("x1", "text", ["AT", "PE", "CANCELADO_POR_DECISAO"] * 3),
        ("x2", "bool", ["true", "false"] * 3),
        ("condicao_i", "text", ["Aguardando análise", "Em análise"] * 3),
        ("nom_munici", "text", ["Ribeirão Preto"] * 3),
        ("dat_criaca", "text", ["01/03/2024"]),
        ("dt_cadastro", "date", ["2024-03-01"]),
        ("visto", "timestamptz", ["2024-03-01 10:12:07+00"]),
    ],
)
def test_measures_codes_and_the_registrys_dates_are_public(name, base, sample):
    assert reason(name, base, sample) is None


@pytest.mark.parametrize(
    ("name", "base", "sample", "why"),
    [
        ("responsavel", "text", ["Inês Reis", "JOAO SILVA"] * 500, UNKNOWN),
        ("usuario", "text", ["jsilva"] * 500, UNKNOWN),
        ("obs", "text", ["viúva, mora sozinha"], UNKNOWN),
        ("status", "text", [f"visto por {n}" for n in range(51)] * 10, UNKNOWN),
        ("registro", "int8", [str(3_400_000 + n) for n in range(40)], UNKNOWN),
        ("registro", "numeric", ["34001234.00"] * 9, UNKNOWN),
        ("extra", "jsonb", ['{"a": 1.5}'] * 9, UNKNOWN),
        ("area", "float8", ["11144477735"], "looks like tax numbers"),
        ("status", "text", ["ok"] * 99 + ["ana@example.org"], "looks like e-mail addresses"),
        ("dn", "date", ["1961-04-02"] * 9, "a date that may be a person's"),
        ("dn", "timestamptz", ["1961-04-02 03:00:00+00"], "a date that may be a person's"),
        ("tipo", "text", [], "no values to judge by"),
        ("owner_type", "text", ["PF"] * 9, "its name may be personal"),
        ("sexo", "text", ["F", "M"] * 9, "its name may be personal"),
        ("renda", "numeric", ["1412.50"], "its name may be personal"),
    ],
)
def test_everything_else_is_private(name, base, sample, why):
    assert reason(name, base, sample) == why


def test_link_is_public_unless_its_values_are_personal():
    assert reason("gleba", "text", ["G-1", "G-2"], is_link=True) is None
    assert reason("gleba", "text", ["529.982.247-25"], is_link=True) == "looks like tax numbers"
