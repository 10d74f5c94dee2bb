"""What the names of tables and columns suggest, in English, Portuguese, Spanish and French."""

import re
import unicodedata

from dsp_pipeline.migration.tables.table import CONTENT_KEY, IMPORT_UPDATED

#: `dsp import` adds these columns.
KEY, FILE = CONTENT_KEY, "import_file"
CREATED, UPDATED = "import_created_at", IMPORT_UPDATED

_MONTH = r"(0[1-9]|1[0-2])"
_DATE = re.compile(
    rf"(^|_)((19|20)\d\d_?{_MONTH}(_?[0-3]\d)?|([0-3]\d_)?{_MONTH}_(19|20)\d\d)(?=_|$)"
)
_PATTERNS = {
    "key": r"(^|_)(id|cd|cod|code|codigo|geocod\w*|uid|uuid|guid|globalid|key)($|_)|pcode",
    # An export numbers its rows anew, so these do not tell one row from another for long.
    "row number": r"^(ogc_fid|[fg]id|objectid)(_\d+)?$",
    "generic key": r"^(id|code|uid|uuid|key|ogc_fid|[fg]id|objectid|import_id)$",
    # With a number after it, such a name is of another layer and not of another part.
    "numbered kind": r"(^|_)(level|lvl|nivel|niveau|adm|admin|class|type|tipo|v|month|mes|"
    r"territ[a-z]*|gadm\w*|vers\w*)$",
    # The humanitarian standard for borders has adm3_en, adm3_pt and admin3name.
    "name": r"(^|_)(nm|nom|nome|nombre|name|title|label)($|_)|^adm(in)?\d_?(name|[a-z]{2}$)",
    "geometry": r"(^|_)(wkt|wkb|geom\w*|shape)($|_)",
    "created": r"creat|crea[cd]|cria|cadastr|insert|regist",
    "updated": r"updat|atual|actual|modif|alter|chang|edit",
    "properties": r"imove|parcel|propert|propried|predio|plot|(^|_)lot|holding|farm|cadast",
    "reference": r"conserv|proteg|protect|indigen|quilomb|embarg|forest|florest|bosque|biom[ae]|"
    r"amazon|settlement|assentam|(^|_)(park|parque)",
    "level 1": r"regi[ao]|country|pais|^adm(in)?1",
    "level 2": r"estado|(^|_)(state|uf($|_))|provinc|depart|^adm(in)?2",
    "level 3": r"(^|_)(mun|city|cidade)|county|commune|comuna|district|town|^adm(in)?3",
    "measure": r"(^|_)(area|ha|hectares?|acres?|m2|km2|perim\w*|leng\w*|superfic\w*|modulos?)($|_)",
    "category": r"(^|_)(tipo?|tp|type|kind|class[ea]?|categor\w*|tema|theme|status|situa\w*|"
    r"condic\w*|condition|fase|phase|stage|uso|use|cover|cobertura|biom[ae]|zon[ae])($|_)",
    "personal": r"cpf|cnpj|(^|_)(rg|dni|nif|ssn|tel)($|_)|owner|propriet|titular|holder|dono|mail|"
    r"phone|fone|telef|birth|nascim|nacim|address|endere|direcc|passw|senha|"
    r"(first|last|given|family|full)_?name|surname|sobrenome|apellido|prenom|possuid|posseiro|"
    r"poseedor|declarante|gender|genero|etnia|ethnic|religi|income|salar|marital|civil|"
    r"(^|_)(age|idade|edad|sexo?|ra[cz]a|race|renda)($|_)",
}


def suggests(name: str, meaning: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    bare = unicodedata.normalize("NFD", words).encode("ascii", "ignore").decode()
    return bool(re.search(_PATTERNS[meaning], bare))


def admin_level(column: str) -> int | None:
    """Returns the level that a column's name holds, such as 3 for `adm3_pcode`.

    A table of one level also has the columns of the levels above it.
    """
    match = re.match(r"(?i)adm(?:in)?_?([0-9])", column)
    return int(match[1]) if match else None


def key_rank(column: str) -> int:
    """Sorts a table's own codes first, and then those of the smallest territories."""
    level = admin_level(column)
    return 0 if level is None else 10 - level


def plain_name(name: str) -> str:
    """Returns the name as lower-case words joined by underscores, short enough for PostgreSQL."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower())
    return "_".join(words).encode()[:56].decode(errors="ignore") or "unnamed"


def undated(name: str) -> str:
    """Returns a plain name without its month or day, such as `jau` for `jau_2026_01`."""
    return _DATE.sub("", name).strip("_")
