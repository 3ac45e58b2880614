"""Confirming by its words that text is in the language that a name or a mark suggests."""

from fairseq_docnmt.text.language_names import language_code, same_language

_WORDS_TO_JUDGE = 4
_SURE_SHARE, _SURE_LEAD = 0.7, 0.25


def can_be_judged(text: str) -> bool:
    return len(text.split()) >= _WORDS_TO_JUDGE


def is_in_other_language(text: str, marked: str, source: str) -> bool:
    """Whether text is marked as another language, and has that language's words.

    The mark alone proves little, since Word gives any text the language of the keyboard that typed it, and people
    copy `en.json` to `fr.json` before they translate it.
    """
    if not language_code(marked) or same_language(marked, source) or not can_be_judged(text):
        return False
    share = _share_of_words(text, marked)
    return share >= _SURE_SHARE and share - _share_of_words(text, source) >= _SURE_LEAD


def _share_of_words(text: str, language: str) -> float:
    import simplemma  # Most inputs need no dictionary, and should not wait for it.

    try:
        return simplemma.in_target_language(text, lang=language_code(language) or language)
    except ValueError:  # There is no dictionary for it.
        return 0.0
