"""Whether a translation has its source's numbers, however each language writes them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import NoRuleForNumberError

from fairseq_docnmt.findings import Finding, Severity
from fairseq_docnmt.text.language_names import language_code
from fairseq_docnmt.text.words import WORD

NUMBER = re.compile(r"\d+(?:[.,]\d+|[\s'’]\d{3}(?!\d))*")
_THOUSANDS = re.compile(r"(?<=\d)(?<!^0)\D(?=\d{3}(?!\d))")
_AFTERNOON = re.compile(
    r"(?<![\d.:])(\d{1,2})(?:[.:]\d\d)?(?:\s?(?:-|–|to|and)\s?\d{1,2}(?:[.:]\d\d)?)?\s?[pP]\.?[mM]\b"
)
_SCALES = re.compile(r"[万萬亿億만억]|\d\s?[kK]\b|illi|lakh|crore|housand|mille|ausend")
_ROMAN = re.compile(r"\b(?:[IVX]+(?=(?:e|er|ère|ème|º)?\b)|x[ivx]+(?=e\b))")
_LARGEST_SPELLED = 10**12
_OPEN_ENDED = 5


def lost_numbers(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if lost := numbers_missing(source, translation, languages[1]):
        yield Finding("lost-number", f"the number {', '.join(lost)} is lost or changed", Severity.FATAL)


def invented_numbers(source: str, translation: str, languages: tuple[str, str]) -> Iterator[Finding]:
    if added := numbers_missing(translation, source, languages[0]):
        yield Finding("invented-number", f"the number {', '.join(added)} is not in the source", Severity.MINOR)


def numbers_missing(text: str, other: str, other_language: str) -> list[str]:
    """Return the numbers of a text that another lacks. 1,250.5 and 1 250,5 are the same, and 1.5 and 15 are not."""
    numbers = list(NUMBER.finditer(text))
    if not numbers:
        return []
    values = {_value(number) for number in NUMBER.findall(other)}
    runs = {_value(run) for run in re.findall(r"\d+", other)}
    missing = []
    for number in numbers:
        parts = [_value(part) for part in re.findall(r"\d+", number[0])]
        value = _value(number[0])
        is_in_parts = runs.issuperset(parts) and (len(parts) != 2 or _may_be_split(number[0], other))
        if not (value in values or is_in_parts or _is_reworded(number, value, values | runs, other, other_language)):
            missing.append(number[0])
    return list(dict.fromkeys(missing))


def _value(number: str) -> str:
    digits = "".join(str(unicodedata.digit(character, ".")) for character in _THOUSANDS.sub("", number))
    return re.sub(r"^0+(?=\d)|\.0+$|(?<=\.\d)0$", "", digits)


def _may_be_split(number: str, other: str) -> bool:
    """Whether two runs of digits are a list or a time, rather than one number."""
    first, second = re.findall(r"\d+", number)
    return " " in number or bool(re.search(rf"{first}\D{{1,3}}{second}(?!\d)", other))


def _is_reworded(number: re.Match[str], value: str, values: set[str], other: str, language: str) -> bool:
    """Whether the other text has it in words, on another clock or scale, or as a short year."""
    text = number.string
    digits = value.replace(".", "").strip("0")
    if (_SCALES.search(text) or _SCALES.search(other)) and any(digits == v.replace(".", "").strip("0") for v in values):
        return True
    if value == "0" and re.search(r"\d\s?[:h.]\s?$", text[: number.start()]):
        return True
    hour = int(value.partition(".")[0][:3])
    if _AFTERNOON.search(text) and hour < 12 and str(hour + 12) in {each.partition(".")[0] for each in values}:
        return True
    if _AFTERNOON.search(other) and 12 < hour < 24 and str(hour - 12) in {each.partition(".")[0] for each in values}:
        return True
    for short, long in (sorted((value, each), key=len) for each in values):
        is_a_period = re.search(rf"[-–/'’]{short}\b|{short}['’]?s\b", f"{text} {other}")
        if len(short) == 2 and re.fullmatch(rf"(?:1\d|20){short}", long) and is_a_period:
            return True
    if not value.isdigit() or len(value) > len(str(_LARGEST_SPELLED)):
        return False
    words = f" {' '.join(WORD.findall(other.casefold()))} "
    is_spelled = any(f" {spelling}" in words for spelling in _spellings(int(value), language))
    return is_spelled or _roman(int(value)) in map(str.upper, _ROMAN.findall(other))


@lru_cache(maxsize=4096)
def _spellings(number: int, language: str) -> frozenset[str]:
    """Return the starts of the words for a number. A long one may go on, as in `vingtaine`."""
    engine, texts = _engine(language), set[str]()
    if engine is None:
        return frozenset()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
        try:
            texts.update(engine.format_number(number, purpose).text_by_ruleset.values())
        except (ValueError, NoRuleForNumberError):  # The language has no such words.
            continue
    words = (" ".join(WORD.findall(text.casefold())) for text in texts)
    return frozenset(text.removesuffix("e") if len(text) >= _OPEN_ENDED else f"{text} " for text in words)


@cache
def _engine(language: str) -> RbnfEngine | None:
    code = language_code(language)
    return RbnfEngine.for_language(code) if code in RbnfEngine.get_supported_languages() else None


def _roman(number: int) -> str:
    """Centuries and rulers never reach forty."""
    units = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
    return "X" * (number // 10) + units[number % 10] if number < 40 else ""
