"""CSV that is safe to open in a spreadsheet."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(value: object) -> str:
    """Returns the value as text that a spreadsheet will not run as a formula."""
    text = "" if value is None else str(value)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def as_typed(text: str) -> str:
    """Undoes `inert`."""
    return text[1:] if text.startswith("'") and text.startswith(_FORMULA_STARTS, 1) else text
