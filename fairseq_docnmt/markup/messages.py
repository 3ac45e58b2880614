"""The syntax of an app's messages that a model is spared by rewriting them: plurals, help texts and access keys."""

import re
from collections.abc import Callable
from dataclasses import replace

from fairseq_docnmt.findings import Finding
from fairseq_docnmt.markup.access_keys import without_access_key
from fairseq_docnmt.markup.icu_sentences import in_whole_sentences
from fairseq_docnmt.markup.icu_syntax import MalformedMessage, has_branches, is_icu, read_message
from fairseq_docnmt.markup.icu_writing import TYPOGRAPHIC_APOSTROPHE
from fairseq_docnmt.markup.light_markup import with_one_ending
from fairseq_docnmt.markup.options import with_help_marked
from fairseq_docnmt.markup.plural_forms import in_separate_forms
from fairseq_docnmt.text.passage import MARKS, Passage, Rewriting, Role

_ELISION = re.compile(rf"(?<=[^\W\d_])'(?=([{MARKS}]))")
_ARGUMENT_OR_TAG = re.compile(r"\{\w[^{}]*\}|<\w+>")


def rewritten(passage: Passage, languages: tuple[str, str], protect: Callable[[Passage], Passage]) -> Passage:
    """Return a passage as the model is to have it, with marks for all that `protect` finds in its text."""
    if is_icu(passage):
        try:
            message = read_message(passage)
        except MalformedMessage as fault:
            if has_branches(passage):
                return _kept(passage, str(fault))
        else:
            return in_whole_sentences(replace(message, passage=protect(message.passage)), passage, languages)
    passage = with_help_marked(passage)
    if not passage.rewriting:
        passage = without_access_key(passage, languages[0])
    passage = protect(passage)
    return passage if passage.rewriting else in_separate_forms(passage)


def _kept(passage: Passage, reason: str) -> Passage:
    finding = Finding("malformed-message", f"the message is left as it was, since it is not valid ICU: {reason}")
    whole = passage.marking([(0, len(passage.text), Role.BREAK, "")])
    return replace(whole, rewriting=Rewriting(passage, str)).with_findings(finding)


def in_own_syntax(translation: str, passage: Passage) -> str:
    """Return the translation of a rewritten passage in the syntax of its original."""
    if passage.rewriting is None:
        return translation if translation == passage.text else with_one_ending(translation, passage)
    return passage.rewriting.original.text if translation == passage.text else passage.rewriting.restore(translation)


def as_written(passage: Passage) -> Passage:
    """Give a rewritten passage its original text again. It keeps the marks that its translation needs."""
    if passage.rewriting is None:
        return passage
    original = passage.rewriting.original
    return replace(passage, text=original.text, spelling=original.spelling, syntax=original.syntax, rewriting=None)


def with_safe_apostrophes(translation: str, passage: Passage) -> str:
    """Nothing says whether ICU will read `l'{name}`, which it takes for a quotation. `l’{name}` suits any reader."""

    def apostrophe(found: re.Match[str]) -> str:
        mark = passage.marks[found[1]]
        return TYPOGRAPHIC_APOSTROPHE if mark.is_typed and _ARGUMENT_OR_TAG.fullmatch(mark.typed) else "'"

    return translation if passage.syntax else _ELISION.sub(apostrophe, translation)
