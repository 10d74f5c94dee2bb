"""`dsp check` names the public columns that look personal."""

import json


def test_public_columns_are_named_and_their_values_are_not_shown(world):
    world.source.execute("ALTER TABLE src.property ADD doc bigint, ADD obs text, ADD tel1 text")
    world.source.execute("ALTER TABLE src.reserve ADD contato text")
    world.add_property("p1", owner="Inês", doc=11144477735, tel1="(16) 3610-1234")
    world.add_property("p2", obs="ligar (16) 99123-4567")
    world.add_reserve(1, "p1", contato="ines@example.org")
    world.properties_block["additional-columns"] += ["doc", "obs"]
    world.layer_block["label-column"] = "contato"

    code, output, errors = world.call("check", "--json")

    details = [check["detail"] for check in json.loads(output)["checks"]]
    assert [it.partition(". Unless")[0] for it in details if "is public" in it] == [
        "area_of_interest.doc is public, and has values that look like tax numbers",
        "area_of_interest.obs is public, and has values that look like phone numbers",
        "legal_reserve.label is public, and has values that look like e-mail addresses",
    ]
    assert code == 0
    assert not [it for it in ("11144477735", "99123", "ines@") if it in output + errors]
