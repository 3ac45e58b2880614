"""Whole files through a translator that is a function, and their structure as independent parsers see it."""

import io
import logging
import random
import re
from collections import Counter

import lxml.html
import pysubs2
from babel.messages.pofile import read_po
from lxml import etree
from markdown_it import MarkdownIt

logging.getLogger("markdown_it").setLevel(logging.INFO)

HOSTILE = [
    *[
        "<b>",
        "</p>",
        "<script>",
        "<!--",
        "-->",
        "]]>",
        "&amp;",
        "&lt",
        "&",
        "*",
        "**",
        "_",
        "__",
        "`",
        "```",
        "[",
        "]",
        "[a](b)",
        "![x](y)",
        "[^1]",
        "|",
        "#",
        ">",
        "-",
        "+",
        "1.",
        "2)",
        "===",
        "---",
        "~~",
        "!",
        ":",
        "(",
    ],
    *[
        "\\",
        '"',
        "'",
        "{{x}}",
        "{%a%}",
        "{0}",
        "{",
        "}",
        "%s",
        "%d",
        "%",
        "$x$",
        "{\\an8}",
        "00:00:01,000",
        "12",
        "X1",
        "X1",
        "X2",
        "X9",
        "71",
        "P1",
        "mot",
        "été",
        "猫",
        "http://evil.example",
    ],
    "\U000f0000",
    "\x01",
    "\\n",
]


def accented(text):
    """Changes nearly every sentence, and can be undone."""
    return text.replace("e", "ḛ").replace("o", "ọ")


def unaccented(text):
    return text.replace("ḛ", "e").replace("ọ", "o")


def backwards(text):
    words = re.findall(r"\w+", text)
    return " ".join(reversed(words)) + "."


def hostile(seed):
    rng = random.Random(seed)

    def translate(text):
        words = [
            *rng.choices(HOSTILE, k=rng.randrange(8)),
            *rng.sample(text.split(), rng.randrange(len(text.split()) + 1)),
        ]
        rng.shuffle(words)
        return " ".join("".join(word + rng.choice(["", " ", " "]) for word in words).split())

    return translate


def without_targets(text, ending):
    if ending == ".po":
        return re.sub(r'(?m)(^msgid (?!""\r?\nmsgstr)(?:".*"\r?\n)+)msgstr (?:".*"\r?\n)+', '\\1msgstr ""\n', text)
    return re.sub(r"(?s)\s*<target\b.*?</target>", "", text)


def html_of(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(re.sub(r"(?s)\A---\n.*?\n---\n", "", markdown))


def webvtt_of(subrip):
    return pysubs2.SSAFile.from_string(subrip).to_string("vtt")


def _html_structure(text):
    """Blocks in order. Inline elements may change places, but not their parents."""
    inline = {"a", "b", "i", "em", "strong", "s", "span", "code", "img", "sup", "sub", "br", "kbd", "label", "input"}

    def tree(element):
        if not isinstance(element.tag, str):
            return repr(element.text)
        attributes = {key: key in ("alt", "title", "lang") or value for key, value in element.attrib.items()}
        is_kept = element.tag in ("script", "style", "code", "pre", "kbd") or element.get("translate") == "no"
        children = [tree(child) for child in element if child.tag not in inline and isinstance(child.tag, str)]
        children += sorted(tree(child) for child in element if child.tag in inline or not isinstance(child.tag, str))
        return (
            repr((element.tag, attributes, " ".join(element.text_content().split()) if is_kept else ""))
            + f"({','.join(children)})"
        )

    return tree(lxml.html.document_fromstring(text)).split(",(")


def _subtitle_structure(text):
    cues = pysubs2.SSAFile.from_string(text)
    assert all(cue.plaintext.strip() for cue in cues)
    tags = Counter(re.findall(r"</?[a-z][^<>\n]*>|\{\\[^}\n]*\}", text))
    dashes = [len(re.findall(r"(?m)^-(?!\d)", cue.plaintext)) for cue in cues]
    return [(cue.start, cue.end) for cue in cues], dashes, tags, re.findall(r"(?m)^.*\n.*-->.*$", text)


def _catalogue_structure(text):
    messages = read_po(io.BytesIO(text.removeprefix("\ufeff").encode()), abort_invalid=True)
    return [
        (m.id, m.context, m.locations, m.user_comments, m.auto_comments, m.flags - {"fuzzy"}) for m in messages if m.id
    ]


def _codes(element):
    return sorted((etree.QName(e).localname, sorted(e.attrib.items()), _codes(e)) for e in element)


def _xliff_structure(text):
    root = etree.fromstring(text.encode())
    for target in list(root.iter("{*}target")):
        source = target.getparent().find("{*}seg-source")
        source = target.getparent().find("{*}source") if source is None else source
        assert not (len(target) or target.text) or _codes(target) == _codes(source)
        target.getparent().remove(target)
    changing = ("state", "subState", "trgLang", "target-language")
    return [
        (
            e.tag,
            {k: v for k, v in e.attrib.items() if k not in changing},
            (e.text or "").strip(),
            (e.tail or "").strip(),
        )
        for e in root.iter(etree.Element)
    ]


def structure(text, ending):
    return {
        ".md": lambda: (_html_structure(html_of(text)), re.findall(r"(?s)\A---\n.*?\n---\n", text)),
        ".html": lambda: _html_structure(text),
        ".srt": lambda: _subtitle_structure(text),
        ".vtt": lambda: _subtitle_structure(text),
        ".po": lambda: _catalogue_structure(text),
        ".xliff": lambda: _xliff_structure(text),
    }[ending]()
