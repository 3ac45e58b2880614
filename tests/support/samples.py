"""Texts and flags that several tests use."""

EN = ["The baker buys a green lamp today.", "AT&T sells a <blue> hat.", "My uncle hides a round box at night."]
FR = [
    "Le boulanger achète une lampe verte aujourd'hui.",
    "AT&T vend un chapeau <bleu>.",
    "Mon oncle cache une boîte ronde la nuit.",
]
IDS = ["a&b", "a&b", "c"]


def escaped(text):
    return text.replace("&", "&amp;").replace("<", "&lt;")


def segs(lines):
    return "\n".join(f'<seg id="{number}"> {line} </seg>' for number, line in enumerate(lines, 1))


def sgml(kind, attributes, lines):
    return f"<{kind} setid=x {attributes}>\n<DOC docid='a&b'>\n<p>\n{segs(lines[:2])}\n</DOC>\n<doc docid=c>{segs(lines[2:])}</doc>\n</{kind}>\n"


SYNONYMS = ("vélo", "bicyclette")
NUMBERS = {"one": "un", "two": "deux", "three": "trois", "four": "quatre", "five": "cinq"}


def synonym_document(rng):
    word = rng.choice(SYNONYMS)
    numbers = [rng.choices(list(NUMBERS), k=rng.randint(1, 3)) for _ in range(rng.randint(2, 5))]
    return [(" ".join([*some, "bike"]), " ".join([*map(NUMBERS.get, some), word])) for some in numbers]


SIZE = "--encoder-embed-dim 16 --encoder-ffn-embed-dim 16 --encoder-layers 1 --decoder-layers 1 --share-all-embeddings"
JOINT = "joint_skip_thought_transformer_tiny"
# Adam's default epsilon would turn the rounding noise in a gradient that should be zero into a full step.
STOPPED_RUN = f"{SIZE} --concat-source 1 --concat-target 1 --adam-eps 1e-4 --max-tokens 2000 --no-epoch-checkpoints"
