"""Recognises tax numbers, e-mail addresses and phone numbers among a column's values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

TAX_NUMBERS, EMAILS, PHONES = "tax numbers", "e-mail addresses", "phone numbers"

#: This matches a number that stands alone: it is no part of a code, and no fraction.
_ALONE = r"(?<![\w.+/-])(?:{})(?![\w/-]|[.,][0-9])"
_DIGITS = re.compile(_ALONE.format(r"[0-9]{9,14}"))
_WRITTEN_TAX_NUMBER = re.compile(
    _ALONE.format(
        r"[0-9]{3}\.?[0-9]{3}\.?[0-9]{3}-[0-9]{2}"  # Brazil's CPF
        r"|[0-9]{2}\.?[0-9]{3}\.?[0-9]{3}/[0-9]{4}-?[0-9]{2}"  # Brazil's CNPJ
        r"|[0-9]{3}-[0-9]{2}-[0-9]{4}"  # The United States' SSN
    )
    + r"|(?i:\b(?:cpf|cnpj|ssn|nif|dni)\W{0,3}[0-9]{3})"
)
_EMAIL = re.compile(r"[\w.+-]@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}")
_WRITTEN_PHONE = re.compile(
    _ALONE.format(
        r"\+[1-9](?:[ ()-]{0,2}[0-9]){8,14}"
        r"|\(0?[0-9]{2,3}\) ?(?:9 )?[0-9]{3,5}[ .-]?[0-9]{4}"
        r"|(?:[0-9]{2}[ -]?)?9[0-9]{4}-[0-9]{4}"
    )
    + r"|(?i:\b(?:tel|telefone|fone|phone|cel|celular|whatsapp)\W{0,3}[0-9][0-9 -]{7})"
)
#: This matches Brazil's numbers with their area code, and the three groups of many other countries.
_POSSIBLE_PHONE = re.compile(
    _ALONE.format(
        r"(?:55 ?)?0?[1-9]{2}[ -]?(?:9[0-9]|[2-5])[0-9]{3}[ -]?[0-9]{4}"
        r"|[0-9]{3}[ .-][0-9]{3,4}[ .-][0-9]{4}"
    )
)


def _has_check_digits(number: str, highest_weight: int) -> bool:
    """Tells whether the last two digits are those that a CPF or a CNPJ would have."""
    for end in len(number) - 2, len(number) - 1:
        # From the right, the weights are 2, 3 and so on, and begin again after the highest.
        weights = cycle(range(2, highest_weight + 1))
        digits = map(int, reversed(number[:end]))
        total = sum(digit * weight for digit, weight in zip(digits, weights, strict=False))
        remainder = total % 11
        check_digit = 0 if remainder < 2 else 11 - remainder
        if check_digit != int(number[end]):
            return False
    return True


def _has_bare_tax_number(value: str) -> bool:
    """Tells whether the value holds a CPF or a CNPJ as plain digits.

    A column of numbers has lost the zeros with which one may begin.
    """
    return any(
        (len(digits) <= 11 and _has_check_digits(digits.zfill(11), highest_weight=11))
        or _has_check_digits(digits.zfill(14), highest_weight=9)
        for digits in _DIGITS.findall(value)
        if int(digits)
    )


@dataclass(frozen=True)
class _Recogniser:
    kind: str
    matches: Callable[[str], object]
    #: This share of the values must match, where an ordinary number may do so by chance.
    min_share: float = 0


_RECOGNISERS = (
    _Recogniser(TAX_NUMBERS, _WRITTEN_TAX_NUMBER.search),
    _Recogniser(TAX_NUMBERS, _has_bare_tax_number, min_share=0.2),
    _Recogniser(EMAILS, _EMAIL.search),
    _Recogniser(PHONES, _WRITTEN_PHONE.search),
    _Recogniser(PHONES, _POSSIBLE_PHONE.search, min_share=0.6),
)


def personal_kinds(sample: Sequence[str]) -> list[str]:
    """Returns the kinds of personal data that the values look like, even within longer texts."""
    # A column of decimals pads its whole numbers.
    values = [re.sub(r"^([0-9]+)\.0+$", r"\1", value) for value in sample if value.strip()]
    kinds = []
    for recogniser in _RECOGNISERS:
        matching = sum(1 for value in values if recogniser.matches(value))
        if matching > recogniser.min_share * len(values) and recogniser.kind not in kinds:
            kinds.append(recogniser.kind)
    return kinds
