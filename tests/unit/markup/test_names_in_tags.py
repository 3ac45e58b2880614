"""A tag around a name stays on that name, whatever the model's scores say."""

import pytest

from support.scripted import translate_line


def misleading(sources, prefixes):
    """Takes the first word for every span's."""
    return [
        [0.0 if (place == 0) == (row % 2 == 0) else -9.0 for place in range(len(prefixes))]
        for row in range(len(sources))
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Themes for MkDocs build on <b>MkDocs</b> too.", "Les thèmes pour MkDocs reposent aussi sur <b>MkDocs</b>."),
        ("Themes for <b>MkDocs</b> build on MkDocs too.", "Les thèmes pour <b>MkDocs</b> reposent aussi sur MkDocs."),
        ("It needs <b>Node.js</b> and <i>Red Hat</i>.", "Il faut <b>Node.js</b> et <i>Red Hat</i>."),
    ],
)
def test_a_name_keeps_its_tags(source, expected):
    plain = expected.replace("<b>", "").replace("</b>", "").replace("<i>", "").replace("</i>", "")
    assert translate_line(source, lambda _: plain, word_scorer=misleading)[0] == expected
