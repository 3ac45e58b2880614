"""Languages as markup and file names spell them."""

import re
from pathlib import Path

from fairseq_docnmt.corpus.lines import plain_name

_KNOWN = """
ar ara arb arabic; bg bul bulgarian; bn ben bengali; ca cat catalan; cs ces cze czech; da dan danish; de deu ger german;
el ell gre greek; en eng english; es spa spanish; et est estonian; eu eus baq basque; fa fas per persian farsi;
fi fin finnish; fr fra fre french; ga gle irish; gu guj gujarati; ha hau hausa; he heb hebrew; hi hin hindi;
hr hrv croatian; hu hun hungarian; id ind indonesian; is isl ice icelandic; it ita italian; ja jpn japanese;
kk kaz kazakh; km khm khmer; ko kor korean; lt lit lithuanian; lv lav latvian; mt mlt maltese; nl nld dut dutch;
no nor norwegian; pl pol polish; ps pus pashto; pt por portuguese; ro ron rum romanian; ru rus russian;
sk slk slo slovak; sl slv slovenian slovene; sq sqi alb albanian; sr srp serbian; sv swe swedish; sw swa swahili;
ta tam tamil; th tha thai; tr tur turkish; uk ukr ukrainian; ur urd urdu; vi vie vietnamese; zh zho chi cmn chinese
"""
_CODES = {name: entry.split()[0] for entry in _KNOWN.split(";") for name in entry.split()}
_FORMAT_ENDINGS = re.compile(r"(\.(sgml?|xml|tmx|tsv|jsonl|txt|tok|detok|raw))+$", re.IGNORECASE)
_NOT_LANGUAGES = {"src", "ref", "hyp", "tgt", "trg", "dst", "all", "any", "dev", "tst", "out", "sys", "ids"}
_PAIR = re.compile(r"(?<![A-Za-z])([a-z]{2})[-_]([a-z]{2})(?![A-Za-z])")


def language_code(name: str | None) -> str | None:
    """`english`, `eng` and `EN-US` are all `en`. None for no language in particular."""
    base = re.split("[-_]", (name or "").strip().lower())[0]
    return _CODES.get(base, base) if re.fullmatch("[a-z]{2,20}", base) and base not in _NOT_LANGUAGES else None


def spellings(language: str) -> list[str]:
    """As given, and then its other codes."""
    return [language, *(name for name, code in _CODES.items() if code == language_code(language) and len(name) <= 3)]


def is_known_language(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z]+([-_][a-z]{2,4})?", name.lower())) and language_code(name) in _CODES


def pair_in(name: str) -> tuple[str | None, str | None]:
    """The source and target of a name such as `news.de-en.tsv`."""
    pairs = _PAIR.findall(name)
    return pairs[-1] if pairs else (None, None)


def language_of_file(path: str | Path) -> str | None:
    """From `train.fr`, `test-src.eng.txt` or `en-de.refA.txt`."""
    stem, dot, ending = _FORMAT_ENDINGS.sub("", plain_name(path)).rpartition(".")
    if re.match("src|source|ref|hyp", ending):
        return pair_in(stem)[ending.startswith(("ref", "hyp"))]
    is_code = dot and re.fullmatch("[a-z]{2,3}([-_][A-Z][A-Za-z]{1,3})?", ending)
    return language_code(ending) if is_code else None
