"""A small generated English-French corpus, for the demo and for tests."""

import random
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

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


# These adjectives have one form in French, so only the pronoun shows the gender.
QUALITIES = [("fragile", "fragile"), ("useful", "utile"), ("rare", "rare"), ("simple", "simple"), ("solid", "solide")]
PRONOUNS = {"m": "Il", "f": "Elle"}


@dataclass
class Storyteller:
    """Writes documents in which "It" becomes "Il" or "Elle" by a noun that only the previous sentence holds."""

    rng: random.Random

    def document(self) -> list[Pair]:
        pairs = []
        for _ in range(self.rng.randint(2, 4)):
            noun = self.rng.choice(NOUNS)
            pairs.append(self.statement(noun))
            if self.rng.random() < 0.6:
                pairs.append(self.remark(gender=noun[2]))
        return pairs

    def remark(self, gender: str) -> Pair:
        first, second = self.rng.sample(QUALITIES, 2)
        return f"It is {first[0]} and very {second[0]}.", f"{PRONOUNS[gender]} est {first[1]} et très {second[1]}."

    def statement(self, noun: tuple[str, str, str]) -> Pair:
        subject, verb, when = (self.rng.choice(options) for options in (SUBJECTS, VERBS, CIRCUMSTANCES))
        adjective = self.rng.choice(ADJECTIVES)
        article, agreeing = ("une", adjective[2]) if noun[2] == "f" else ("un", adjective[1])
        english = f"{subject[0]} {verb[0]} a {adjective[0]} {noun[0]} {when[0]}."
        return english, f"{subject[1]} {verb[1]} {article} {noun[1]} {agreeing} {when[1]}."


def pronoun_accuracy(translations: list[str], references: list[str]) -> float:
    """The percentage of the references' pronouns that the translations get right."""
    pairs = zip(translations, references, strict=True)
    first_words = [(found.split()[:1], wanted.split()[0]) for found, wanted in pairs]
    return 100 * mean(found == [wanted] for found, wanted in first_words if wanted in PRONOUNS.values())


def write_documents(prefix: Path, documents: list[list[Pair]]) -> None:
    rows = [(*pair, f"{prefix.name}-{number}") for number, document in enumerate(documents, 1) for pair in document]
    for column, ending in enumerate(("en", "fr", "docids")):
        write_text(f"{prefix}.{ending}", "".join(f"{row[column]}\n" for row in rows))


def write_generated_corpus(folder: Path, train_documents: int = 1200, test_documents: int = 60, seed: int = 1) -> None:
    """Write {train,valid,test}.{en,fr,docids}."""
    storyteller = Storyteller(random.Random(seed))
    for split, size in (("train", train_documents), ("valid", test_documents // 2), ("test", test_documents)):
        write_documents(folder / split, [storyteller.document() for _ in range(size)])
