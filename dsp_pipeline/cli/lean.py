"""Keeps libraries that a command does not use out of its process."""

import sys
from importlib.abc import MetaPathFinder

# pyogrio and pyarrow load these where they find them, which costs 100 MB and a second.
_UNWANTED = ("pandas", "geopandas", "shapely")


class _Unwanted(MetaPathFinder):
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in _UNWANTED:
            raise ModuleNotFoundError(name, name=name)


def stay_lean() -> None:
    sys.meta_path.insert(0, _Unwanted())
