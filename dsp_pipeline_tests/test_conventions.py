"""The rules of docs/development.md that no linter holds."""

import ast
import re
from collections import Counter

from dsp_pipeline_tests.processes import PROJECT

PACKAGE, SQL = PROJECT / "dsp_pipeline", PROJECT / "sql"
NODES = [
    (path.relative_to(PACKAGE), node)
    for path in PACKAGE.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
]
TEXTS = [(p, n) for p, n in NODES if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in NODES if isinstance(node, ast.ClassDef))

    assert [name for name, count in names.items() if count > 1] == []


def test_sql_in_python_fits_on_one_line():
    is_sql = re.compile(r"\s*\(?(SELECT|INSERT|UPDATE|DELETE|CREATE|ALTER|WITH|CASE) ").match

    assert [(p, n.lineno) for p, n in TEXTS if is_sql(n.value) and n.end_lineno > n.lineno] == []


def test_each_sql_file_is_used_is_explained_and_mirrors_a_package():
    named = {node.value for _, node in TEXTS}
    for path in SQL.rglob("*.sql"):
        name = path.relative_to(SQL).with_suffix("")

        assert name.as_posix() in named
        assert (PACKAGE / name.parent).is_dir()
        assert path.read_text(encoding="utf-8").startswith("-- "), name
