"""Languages as markup and file names spell them."""

import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from fairseq_docnmt.text.lines import plain_name

# Nearly any short word is the ISO 639 code of some language ("the", "yes", "oui", "to"), so a header cell or a JSON
# key counts as a language only if it names one of these. langcodes gives their other codes and their names.
_COMMON_LANGUAGES = """
ar bg bn ca cs da de el en es et eu fa fi fr ga gu ha he hi hr hu id is it ja kk km ko lt lv mt nl no pl ps pt ro ru sk sl
sq sr sv sw ta th tr uk ur vi zh
"""
# Test sets name Arabic and Chinese by the codes of their standard varieties.
_STANDARD_VARIETIES = {"arb": "ar", "cmn": "zh"}
_TEXT_ENDINGS = (".xml", ".txt", ".tok", ".detok", ".raw")
_NOT_LANGUAGES = {"src", "ref", "hyp", "tgt", "trg", "dst", "all", "any", "dev", "tst", "out", "sys", "ids"}
_PAIR = re.compile(r"(?<![A-Za-z])(?=([a-z]{2})([-_])([a-z]{2})(?![A-Za-z]))")
_PAIR_WITH_REGIONS = re.compile(
    r"(?<![A-Za-z])(?:([a-z]{2}[-_][A-Z]{2})[-_.]([a-z]{2}(?:[-_][A-Z]{2})?)|([a-z]{2})[-_.]([a-z]{2}[-_][A-Z]{2})"
    r"|([a-z]{2}_[a-z]{2})-([a-z]{2}_[a-z]{2})|([a-z]{2}-[a-z]{2})_([a-z]{2}-[a-z]{2}))(?![A-Za-z])"
)
_SPEAKERS_OF_A_VARIETY = 3_000_000


def language_code(name: str | None) -> str | None:
    """Return `en` for `english`, `eng` and `EN-US` alike, or None for no language in particular."""
    base = re.split("[-_]", (name or "").strip().lower())[0]
    if not re.fullmatch("[a-z]{2,20}", base) or base in _NOT_LANGUAGES:
        return None
    if len(base) == 2:
        return base
    return _two_letter_codes().get(base if len(base) == 3 else _code_of_english_name(base), base)


def spellings(language: str) -> list[str]:
    """Return a language as it is given, and then its other codes."""
    wanted = language_code(language)
    return [language, *(spelling for spelling, code in _two_letter_codes().items() if code == wanted)]


def is_known_language(name: str) -> bool:
    is_tag = re.fullmatch(r"[a-z]+([-_][a-z]{2,4})?", name.lower())
    return bool(is_tag) and language_code(name) in _COMMON_LANGUAGES.split()


def named_language(name: str) -> str | None:
    """Return a code as it is given, the code of a language's name in any language, or None for another word."""
    from langcodes import Language, tag_is_valid
    from language_data.names import TRIES, name_to_code, normalize_name

    if is_known_language(name):
        return name.lower()
    if re.fullmatch(r"[a-z]{2}([-_][A-Za-z]{2,4})?|[A-Z]{2}", name):
        is_current = tag_is_valid(name) and Language.get(name).language == name[:2].lower()
        return name.lower() if is_current else None
    if len(name) <= 3 and name.isascii():
        return None
    code = name_to_code("language", name, "und")
    is_whole = normalize_name(name) in TRIES["und/name_to_language"]  # The lookup accepts any ending.
    if is_whole and is_known_language(code):
        return code
    return code if len(code := _code_of_english_name(name.lower())) == 2 else None


def same_tag(first: str | None, second: str | None) -> bool:
    """Whether both name the same variety, however they spell it: `pt-BR` and `pt_br`."""
    return (first or "").lower().replace("_", "-") == (second or "").lower().replace("_", "-")


def closest_codes(language: str, codes: Sequence[str]) -> list[str]:
    """Return those of a model's codes that stand best for a language: for `zh`, `zho_Hans` and not `zho_Hant`."""
    from langcodes import Language, tag_distance, tag_is_valid

    def tag(name: str) -> str | None:
        name = name.removesuffix("_XX")  # mBART's mark for any region.
        name = name if tag_is_valid(name) else language_code(name) or ""
        return Language.get(name).prefer_macrolanguage().to_tag() if tag_is_valid(name) else None

    if language in codes:
        return [language]
    wanted, tags = tag(language), {code: tag(code) or "" for code in codes}
    alike = [code for code in codes if wanted and tags[code].split("-")[0] == wanted.split("-")[0]]
    ranks = {code: (tags[code] != wanted, tag_distance(wanted or "", tags[code])) for code in alike}
    return [code for code in alike if ranks[code] == min(ranks.values())]


def is_one_language(code: str) -> bool:
    """Whether a code names one language, and not a group such as `roa` or `mul`."""
    from langcodes.registry_parser import parse_registry

    languages = (entry for entry in parse_registry() if entry.get("Type") == "language")
    scopes = {entry["Subtag"]: entry.get("Scope") for entry in languages}
    return scopes.get(language_code(code) if code.islower() else None, "special") in (None, "macrolanguage")


@functools.lru_cache(maxsize=1024)
def pair_in(name: str) -> tuple[str | None, str | None]:
    """Return the languages in a name such as `news.de-en.tsv` or `en_US-fr_FR`, but not `my_qa` or `pt-br`."""
    pairs = [(source, target) for source, mark, target in _PAIR.findall(name) if _is_pair(source, mark, target)]
    for groups in _PAIR_WITH_REGIONS.findall(name):
        source, target = filter(None, groups)
        pairs += [(source, target)] if named_language(source) and named_language(target) else []
    return pairs[-1] if pairs else (None, None)


def _is_pair(first: str, mark: str, second: str) -> bool:
    known = sum(map(is_known_language, (first, second)))
    if known != 1 or mark != "-":
        return known == 2 and first != second
    from langcodes import Language

    is_variety = Language.get(f"{first}-{second.upper()}").speaking_population() >= _SPEAKERS_OF_A_VARIETY
    return bool(named_language(first) and named_language(second)) and not is_variety


def tag_of_file(path: str | Path, format_endings: Collection[str] = ()) -> str | None:
    """Return the language, with any region, in a name such as `train.zh_TW`, `test-src.eng.txt` or `en-de.refA.txt`."""
    endings = "|".join(map(re.escape, (*_TEXT_ENDINGS, *format_endings)))
    stem, dot, ending = re.sub(f"(?i)({endings})+$", "", plain_name(path)).rpartition(".")
    if re.match("src|source|ref|hyp", ending):
        return pair_in(stem)[ending.startswith(("ref", "hyp"))]
    is_code = dot and re.fullmatch("[a-z]{2,3}([-_][A-Z][A-Za-z]{1,3})?", ending)
    return ending if is_code and language_code(ending) else None


@functools.cache
def _two_letter_codes() -> dict[str, str]:
    """Map each code of a common language, such as `de`, `deu` and `ger`, to its code of two letters."""
    from langcodes import Language  # Imported late, like its names: most commands see only two-letter codes.

    codes: dict[str, str] = {}
    for code in _COMMON_LANGUAGES.split():
        language = Language.get(code)
        codes |= dict.fromkeys((code, language.to_alpha3(), language.to_alpha3(variant="B")), code)
    return codes | _STANDARD_VARIETIES


@functools.lru_cache(maxsize=1024)
def _code_of_english_name(name: str) -> str:
    """Return `de` for `german`, and nothing for a word that names no language."""
    from language_data.names import name_to_code

    code = name_to_code("language", name, "en")
    # The library also accepts a name with any ending, such as `germany`.
    has_ending = name_to_code("language", name[:-1], "en") == code
    return code if code and not has_ending else ""
