"""Languages as markup and file names spell them."""

import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_docnmt.text.lines import plain_name

if TYPE_CHECKING:
    from langcodes import Language

# Nearly any short word is the ISO 639 code of some language ("the", "yes", "oui", "to"), so a header cell or a JSON
# key counts as a language only if it names one of these. langcodes gives their other codes and their names.
_COMMON_LANGUAGES = """
ar bg bn ca cs da de el en es et eu fa fi fr ga gu ha he hi hr hu id is it ja kk km ko lt lv mt nl no pl ps pt ro ru sk sl
sq sr sv sw ta th tr uk ur vi zh
"""
# Test sets name Arabic and Chinese by the codes of their standard varieties.
_STANDARD_VARIETIES = {"arb": "ar", "cmn": "zh"}
_CODES_OF_MODELS = {
    **{"pob": "pt-BR", "zhs": "zh-Hans", "zht": "zh-Hant", "jap": "ja"},  # OPUS made these up.
    **{"pbt": "ps", "quy": "qu", "fuv": "ff"},  # NLLB has one variety of each.
    "ns": "nso",  # M2M-100 made this up.
    "tgl": "tl",  # langcodes would give it three letters again.
}
_GETTEXT_SCRIPTS = {"Latn": "latin", "Cyrl": "cyrillic", "Arab": "arabic", "Deva": "devanagari"}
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
    base = re.split("[-_@]", (name or "").strip().lower())[0]
    if not re.fullmatch("[a-z]{2,20}", base) or base in _NOT_LANGUAGES:
        return None
    if len(base) == 2:
        return base
    return _shortest_tag(base if len(base) == 3 else _code_of_english_name(base) or base).partition("-")[0]


def spellings(language: str) -> list[str]:
    """Return a language as it is given, and then its other codes."""
    wanted = language_code(language)
    others = [spelling for spelling, code in _two_letter_codes().items() if code == wanted]
    if not others and (variety := _variety(wanted)) and variety.is_valid():
        others = [str(wanted), variety.to_alpha3(), variety.to_alpha3(variant="B")]
    return [language, *others]


def is_known_language(name: str) -> bool:
    tag = re.fullmatch(r"([a-z]+)([-_][a-z]{2,4})?", name.lower())
    return tag is not None and (tag[1] if len(tag[1]) <= 3 else language_code(name)) in _two_letter_codes()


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


def standard_tag(name: str) -> str:
    """Return the BCP 47 tag for any spelling: `fr` for `fra_Latn`, `zh-Hant` for `zho_Hant` and `pt-BR` for `pob`."""
    variety = _variety(name)
    if variety is None:
        return name.replace("_", "-")
    without_script = variety.update_dict({"script": None})
    is_implied = _script(variety) == (_script(without_script) or "Latn") and len(re.split("[-_]", name)[0]) > 2
    return (without_script if is_implied else variety).to_tag()


def gettext_name(name: str) -> str:
    """Return a language as a catalogue's header spells it: `pt_BR`, `zh_TW` or `sr@latin`."""
    variety = _variety(standard_tag(name))
    if variety and variety.script and variety.language == "zh":
        return f"zh_{variety.maximize().territory}"
    if variety and variety.script in _GETTEXT_SCRIPTS:
        return "_".join(filter(None, (variety.language, variety.territory))) + f"@{_GETTEXT_SCRIPTS[variety.script]}"
    return standard_tag(name).replace("-", "_")


def same_language(first: str | None, second: str | None) -> bool:
    """Whether both name one language, in whatever spelling, script or region."""
    return first == second or (_identity(first) or first) == (_identity(second) or second)


def varieties_agree(first: str, second: str) -> bool:
    """Whether both name one language in one script, and not two different countries: `pt` and `pt-BR`, but neither
    `pt-PT` and `pt-BR`, nor `zh` and `zh-TW`."""
    if first == second:
        return True
    one, other = _variety(first), _variety(second)
    if not (one and other and same_language(first, second)):
        return same_language(first, second)
    scripts = {_script(one), _script(other)} - {None}
    countries = {region for region in (one.territory, other.territory) if region and region.isalpha()}
    return len(scripts) <= 1 and len(countries) <= 1


def closest_codes(language: str, codes: Sequence[str]) -> list[str]:
    """Return those of a model's codes that stand best for a language, and never one for another script or country."""
    if language in codes:
        return [language]
    wanted = _variety(language)
    if wanted is None:
        return []

    def rank(code: str) -> tuple[bool, ...]:
        offered = _variety(code) or wanted
        return (
            offered.territory != wanted.territory,
            offered.territory not in (None, wanted.maximize().territory),
            offered.language != wanted.language,
            offered.script is None,  # Beside `cmn_Hans` and `cmn_Hant`, a bare `cmn` writes either.
            offered.variants != wanted.variants,
            code.partition("_")[0] not in spellings(language) or code[:3] in _STANDARD_VARIETIES,
            code.islower(),  # OPUS-MT may have both `pt_BR` and `pt_br`.
        )

    ranks = {code: rank(code) for code in codes if _variety(code) and varieties_agree(language, code)}
    return [code for code in ranks if ranks[code] == min(ranks.values())]


def related_codes(language: str, codes: Sequence[str]) -> list[str]:
    """Return the codes for the same language in any script, and for the other members of its macrolanguage."""
    from langcodes.data_dicts import MACROLANGUAGES

    def group(name: str) -> str:
        code = language_code(name) or name
        return MACROLANGUAGES.get(code, code)

    return [code for code in codes if same_language(code, language) or group(code) == group(language)]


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


@functools.lru_cache(maxsize=2048)
def _variety(name: str | None) -> "Language | None":
    """Parse a tag, a locale, a model's code or an English name. Return None for anything else."""
    from langcodes import Language, LanguageTagError
    from langcodes.data_dicts import ALL_SCRIPTS

    if not name or language_code(name) is None:
        return None
    tag, _, modifier = name.strip().partition("@")
    base, *subtags = re.split("[-_]", tag.partition(".")[0].lower())
    # mBART writes `fr_XX` for any region, and `ar_AR` although AR is Argentina.
    subtags = [subtag for subtag in subtags if subtag != "xx" and (base, subtag) != ("ar", "ar")]
    scripts = [script for script, word in _GETTEXT_SCRIPTS.items() if word == modifier]
    start = _shortest_tag(base if len(base) <= 3 else _code_of_english_name(base))
    try:
        written = Language.get("-".join([base if len(base) <= 3 else "und", *scripts, *subtags]), normalize=False)
        variety = Language.get(_shortest_tag(written.extlangs[0]) if written.extlangs else start, normalize=False)
    except LanguageTagError:
        return None
    return variety.update_dict(
        {
            "script": written.script if written.script in ALL_SCRIPTS else variety.script,
            "territory": written.territory or variety.territory,
            "variants": written.variants,
        }
    )


def _identity(name: str | None) -> str | None:
    """Return one code for all the spellings of a language, old ones such as `iw` among them."""
    from langcodes import Language

    variety = _variety(name)
    code = Language.get(str(variety.language)).language if variety else language_code(name)
    return "no" if code == "nb" else code  # Norwegian is Bokmål, unless it says Nynorsk.


def _script(variety: "Language") -> str | None:
    """Return the script that a variety names or usually has, or None if neither is known."""
    from langcodes.data_dicts import LIKELY_SUBTAGS

    script = variety.maximize().script if variety.language in LIKELY_SUBTAGS else variety.script
    return "Kore" if script == "Hang" else script  # Korean is written in Hangul, with or without Chinese characters.


@functools.lru_cache(maxsize=2048)
def _shortest_tag(code: str) -> str:
    """Return `cy` for `cym`, `fa` for `pes` and `fa-AF` for `prs`. A code with no shorter tag stays as it is."""
    from langcodes import Language

    if code in _CODES_OF_MODELS or len(code) != 3:
        return _CODES_OF_MODELS.get(code, code)
    language = Language.get(code)
    language = language if len(str(language.language)) == 2 else language.prefer_macrolanguage()
    return language.to_tag() if len(str(language.language)) == 2 else code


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
