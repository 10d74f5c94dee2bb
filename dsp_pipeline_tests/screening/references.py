"""References in a world's source database."""


def add_reference(world, name, shapes, **more):
    """Creates a table with no dates, and names it in the settings. `shapes` are by id."""
    world.source.execute(
        f"CREATE TABLE src.{name} (id int PRIMARY KEY, title text, shape geometry)"
    )
    for id, shape in shapes.items():
        put_feature(world, name, id, shape)
    block = {
        "name": name,
        "source-table": f"src.{name}",
        "primary-key": "id",
        "geometry-column": "shape",
        "label-column": "title",
        "srid": 4674,
    }
    world.config["pipeline"]["statistics"] = True
    world.config["pipeline"].setdefault("references", []).append(block | more)


def put_feature(world, name, id, shape):
    """Adds or redraws a feature, or deletes it if there is no shape."""
    if shape is None:
        world.source.execute(f"DELETE FROM src.{name} WHERE id = %s", id)
        return
    upsert = f"INSERT INTO src.{name} VALUES (%s, %s, %s) ON CONFLICT (id) DO UPDATE SET shape = %s"
    world.source.execute(upsert, id, f"{name} {id}", shape, shape)
