"""A small generated English-French corpus, for the demo and for tests."""

import random
from dataclasses import dataclass
from pathlib import Path

from fairseq_docnmt.atomic import write_text

Pair = tuple[str, str]

SUBJECTS = [
    ("The baker", "Le boulanger"), ("The doctor", "Le médecin"), ("The teacher", "Le professeur"),
    ("The neighbour", "La voisine"), ("The singer", "La chanteuse"), ("The farmer", "Le fermier"),
    ("My sister", "Ma sœur"), ("My uncle", "Mon oncle"), ("Our friend", "Notre amie"), ("The pilot", "Le pilote"),
]  # fmt: skip
VERBS = [
    ("buys", "achète"), ("sells", "vend"), ("finds", "trouve"), ("paints", "peint"), ("hides", "cache"),
    ("washes", "lave"), ("draws", "dessine"), ("carries", "porte"), ("repairs", "répare"), ("keeps", "garde"),
]  # fmt: skip
NOUNS = [
    ("book", "livre", "m"), ("boat", "bateau", "m"), ("hat", "chapeau", "m"), ("bag", "sac", "m"),
    ("mirror", "miroir", "m"), ("table", "table", "f"), ("chair", "chaise", "f"), ("lamp", "lampe", "f"),
    ("car", "voiture", "f"), ("box", "boîte", "f"),
]  # fmt: skip
ADJECTIVES = [
    ("green", "vert", "verte"), ("black", "noir", "noire"), ("white", "blanc", "blanche"),
    ("heavy", "lourd", "lourde"), ("blue", "bleu", "bleue"), ("round", "rond", "ronde"),
]  # fmt: skip
CIRCUMSTANCES = [
    ("today", "aujourd'hui"), ("at night", "la nuit"), ("in town", "en ville"), ("on Monday", "le lundi"),
    ("with care", "avec soin"), ("in winter", "en hiver"),
]  # fmt: skip


@dataclass
class Storyteller:
    """Writes documents in which French adjectives follow their noun and agree with it."""

    rng: random.Random

    def document(self) -> list[Pair]:
        return [self.statement(self.rng.choice(NOUNS)) for _ in range(self.rng.randint(3, 7))]

    def statement(self, noun: tuple[str, str, str]) -> Pair:
        subject, verb, when = (self.rng.choice(options) for options in (SUBJECTS, VERBS, CIRCUMSTANCES))
        adjective = self.rng.choice(ADJECTIVES)
        article, agreeing = ("une", adjective[2]) if noun[2] == "f" else ("un", adjective[1])
        return (
            f"{subject[0]} {verb[0]} a {adjective[0]} {noun[0]} {when[0]}.",
            f"{subject[1]} {verb[1]} {article} {noun[1]} {agreeing} {when[1]}.",
        )


def write_documents(prefix: Path, documents: list[list[Pair]]) -> None:
    rows = [(*pair, f"{prefix.name}-{number}") for number, document in enumerate(documents, 1) for pair in document]
    for column, ending in enumerate(("en", "fr", "docids")):
        write_text(f"{prefix}.{ending}", "".join(f"{row[column]}\n" for row in rows))


def write_generated_corpus(folder: Path, train_documents: int = 1200, test_documents: int = 60, seed: int = 1) -> None:
    """Write {train,valid,test}.{en,fr,docids}."""
    storyteller = Storyteller(random.Random(seed))
    for split, size in (("train", train_documents), ("valid", test_documents // 2), ("test", test_documents)):
        write_documents(folder / split, [storyteller.document() for _ in range(size)])
