"""Small memories, written as their tools write them."""

from dataclasses import replace

from fairseq_docnmt.data.examples import Match, Voters


def unit(source, target, date=None, languages=("en-US", "fr-FR")):
    sides = zip(languages, (source, target), strict=True)
    variants = "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in sides)
    return f'<tu changedate="{date}">{variants}</tu>' if date else f"<tu>{variants}</tu>"


def tmx(path, *units):
    path.write_text(f'<tmx version="1.4"><header srclang="*all*"/><body>{"".join(units)}</body></tmx>', "utf-8")
    return str(path)


def with_voters(examples, gate, members=1):
    """Every sentence but each third has its own pair and the one before it as matches."""
    matches = [Match(example.source, example.target) for example in examples]
    voters = [Voters((own, before), 1.0, (gate,) * members) for own, before in zip(matches[1:], matches, strict=False)]
    return [replace(each, voters=voters[each.index - 1] if each.index % 3 else None) for each in examples]
