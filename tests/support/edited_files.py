"""A file's text through its format and a scripted translator, with no file on disk."""

from pathlib import Path

from fairseq_docnmt.formats.registry import BY_ENDING
from support.scripted import ScriptedDecoder


def _run(name, text, script, encoding):
    parsed = BY_ENDING[Path(name).suffix].parse(text.encode(encoding), name, ("en", "fr"))
    chunks = ScriptedDecoder(script).stream(True, guards=False).translate_chunks(parsed.passages)
    return parsed.render([each.passage for chunk in chunks for each in chunk])


def translated(name, text, script, encoding="utf-8"):
    return _run(name, text, script, encoding)[0].decode(encoding)


def sentences_of(name, text, encoding="utf-8"):
    """What the model is asked to translate."""
    asked = []
    _run(name, text, lambda sentence: asked.append(sentence) or sentence, encoding)
    return asked


def findings_of(name, text, script=str):
    _, passages = _run(name, text, script, "utf-8")
    return [(finding.code, finding.message) for passage in passages for finding in passage.findings]
