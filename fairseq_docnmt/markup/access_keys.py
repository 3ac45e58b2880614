"""A label's access key, as in `&File` or `Save _As`. It comes off for the model, and goes on a letter of the translation."""

import re
from dataclasses import replace
from functools import partial

import regex

from fairseq_docnmt.formats.xml_reading import is_entity
from fairseq_docnmt.text.lexicon import Lexicon, lexicon_of
from fairseq_docnmt.text.passage import MARKS, PROSE, Passage, Rewriting

_SIGNS = "&_~"
"""Those of Windows and Qt, of GTK, and of LibreOffice."""
_WITHOUT_KEYS = (PROSE, "markdown")
_MOST_CHARACTERS, _MOST_WORDS, _MOST_WORDS_OF_A_SENTENCE = 200, 20, 10
"""Only a label has a key, and a label is short."""
_MARKED_WORD = regex.compile(
    rf"""(?<![^\s("“‘{MARKS}])(?<![{MARKS}](?=_))(?P<prefix>(?:\p{{L}}+[-/'’])*)(?P<before>\p{{L}}*)(?P<sign>[{_SIGNS}])"""
    rf"""(?P<after>\p{{L}}+|\d(?!\d))(?=(?:[-/'’]\p{{L}}+)*(?:\(s\))?[.…:,!?)"”’]*(?:[\s{MARKS}]|$))"""
)
_IN_BRACKETS = re.compile(rf" ?\((?P<sign>[{_SIGNS}])(?P<key>[A-Za-z\d])\)(?=[\s.…:：]*$)")
_TYPABLE = re.compile(r"[A-Za-z\d]")
_ON_A_KEYBOARD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}]")
_LAST_SIGNS = re.compile(r"[\s.…:：。]*$")
_SHORTEST_WORD = 3


def without_access_key(passage: Passage, language: str) -> Passage:
    """Return a label without its key, and with the way to put one back. Any other passage is returned as it is."""
    text = passage.text
    if len(text) > _MOST_CHARACTERS or not any(sign in text for sign in _SIGNS) or passage.syntax in _WITHOUT_KEYS:
        return passage
    if found := _IN_BRACKETS.search(text):
        sign, key, places = found["sign"], found["key"], set(range(*found.span()))
    else:
        words = [word for word in _MARKED_WORD.finditer(text) if _is_a_key(word, lexicon_of(language))]
        if len(words) != 1:
            return passage
        sign, key, places = words[0]["sign"], words[0]["after"][0], {words[0].start("sign")}
    doubled = {each.start() for each in re.finditer(re.escape(sign * 2), text)}
    label = passage.without(sorted(places | doubled))
    restore = partial(_with_key, sign=sign, key=key, doubles=bool(doubled), has_capital=label.text[:1].isupper())
    return replace(label, rewriting=Rewriting(passage, restore))


def _is_a_key(word: "regex.Match[str]", lexicon: Lexicon) -> bool:
    """Tell a key from `R&D`, an entity, a variable such as `&level`, emphasis and `snake_case`."""
    text, sign = word.string, word["sign"]
    single_signs = re.findall(r"&(?!\s)" if sign == "&" else sign, text.replace(sign * 2, ""))
    is_sentence = text.rstrip().endswith((".", "!")) and not text.rstrip().endswith("...")
    if len(single_signs) != 1 or len(text.split()) > (_MOST_WORDS_OF_A_SENTENCE if is_sentence else _MOST_WORDS):
        return False
    if is_sentence and sign != "&":
        return False
    return _may_be_inside(word, lexicon) if word["before"] else _may_be_first(word, lexicon, is_sentence)


def _may_be_first(word: "regex.Match[str]", lexicon: Lexicon, is_sentence: bool) -> bool:
    text, sign, rest = word.string, word["sign"], word["after"]
    if sign == "~":
        return rest.istitle() and len(rest) > 1 and _knows(lexicon, rest)
    if not rest.islower():
        return sign == "&" or rest.istitle() or word.start() == 0 or _knows(lexicon, rest)
    around = text.replace(word[0], "")
    stands_out = (around.isupper() and len(around) > _SHORTEST_WORD) or text[word.start() - 1 : word.start()] in tuple(
        '"“‘'
    )
    is_an_entity = sign == "&" and len(rest) <= _SHORTEST_WORD and is_entity(f"&{rest};")
    return _knows(lexicon, rest) and not (is_sentence or stands_out or is_an_entity)


def _may_be_inside(word: "regex.Match[str]", lexicon: Lexicon) -> bool:
    sign, before, after = word["sign"], word["before"], word["after"]
    whole = before + after
    if whole.isupper():
        return sign == "&" and (whole == "OK" or (len(whole) > _SHORTEST_WORD and lexicon.is_common(whole)))
    if not after.islower() or (len(whole) < _SHORTEST_WORD and whole.islower()):
        return False
    is_long = len(before) >= _SHORTEST_WORD and len(after) > _SHORTEST_WORD
    are_two_words = is_long and lexicon.is_common(before) and lexicon.is_common(after)
    if sign == "&":
        return _knows(lexicon, whole) or (whole.istitle() and len(whole) > _SHORTEST_WORD and not are_two_words)
    return _knows(lexicon, whole) and not (whole.islower() and are_two_words)


def _knows(lexicon: Lexicon, word: str) -> bool:
    return lexicon.is_empty or lexicon.knows(word)


def _with_key(translation: str, sign: str, key: str, doubles: bool, has_capital: bool) -> str:
    """Mark the same letter if the translation has it, best at the start of a word, or else its longest word."""
    literal = re.escape(sign) if doubles or sign != "&" else r"&(?!\s)"
    text = re.sub(literal, sign * 2, translation)
    text = text[:1].upper() + text[1:] if has_capital and text.partition(" ")[0].islower() else text
    words = sorted(re.finditer(r"[^\W_]+", text), key=lambda word: -len(word[0]))
    starts = [word.start() for word in words]
    letters = [place for word in words for place in range(*word.span())]
    letters = [place for place in letters if text[place - 1 : place] != sign]
    same = [place for place in letters if text[place].lower() == key.lower()]
    typable = [place for place in letters if _TYPABLE.match(text, place)]
    is_alphabetic = any(_ON_A_KEYBOARD.match(text, place) for place in starts)
    offers = [*(place for place in same if place in starts), *same, *typable, *letters]
    if is_alphabetic and offers:
        return text[: offers[0]] + sign + text[offers[0] :]
    # Scripts that are typed through an input method show a Latin key in brackets.
    end = _LAST_SIGNS.search(text).start()  # type: ignore[union-attr]
    return f"{text[:end]}({sign}{key.upper()}){text[end:]}"
