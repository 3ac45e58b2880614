"""A small English and French, and a stand-in encoder that knows which of their words mean the same."""

import re
import zlib

import numpy as np

from fairseq_docnmt.alignment.align import align
from fairseq_docnmt.alignment.sentences import Encoded, quantised, unit_length

_WORDS = """
baker:boulanger doctor:médecin king:roi dog:chien cat:chat horse:cheval bird:oiseau child:enfant brother:frère
neighbour:voisin teacher:professeur soldier:soldat sailor:marin farmer:fermier wolf:loup rabbit:lapin fish:poisson
garden:jardin book:livre bread:pain boat:bateau cheese:fromage cake:gâteau hat:chapeau knife:couteau bridge:pont
castle:château bed:lit glass:verre wall:mur roof:toit field:champ fire:feu market:marché mirror:miroir coat:manteau
pencil:crayon basket:panier carpet:tapis desk:bureau honey:miel milk:lait wine:vin path:chemin game:jeu bag:sac
buys:achète sells:vend finds:trouve sees:voit takes:prend loses:perd wants:veut hides:cache draws:dessine
washes:lave keeps:garde breaks:casse brings:apporte seeks:cherche likes:aime forgets:oublie opens:ouvre shows:montre
"""
PAIRS = [tuple(pair.split(":")) for pair in _WORDS.split()]
NOUNS, VERBS = PAIRS[:-18], PAIRS[-18:]
_ENGLISH = {french: english for english, french in PAIRS} | {"le": "the", "avec": "with", "et": "and", "sur": "on"}


def stand_in(texts):
    encoded = []
    for text in texts:
        words = [_ENGLISH.get(word, word) for word in re.findall(r"\w+", text.lower())] or [text]
        seeds = (zlib.crc32(word.encode()) for word in words)
        vectors = np.stack([np.random.default_rng(seed).standard_normal(128, np.float32) for seed in seeds])
        weights = np.array([0.3 if word in ("the", "with", "and", "on") else 1 for word in words], np.float32)
        encoded.append(Encoded(unit_length(weights @ vectors), quantised(vectors)))
    return encoded


def sentence_pairs(rng, count):
    pairs = []
    for _ in range(count):
        words = list(zip(rng.choice(VERBS), *rng.sample(NOUNS, 4), strict=True))
        english = "The {1} {0} the {2} with the {3} on the {4}.".format(*words[0])
        pairs.append((english, "Le {1} {0} le {2} avec le {3} sur le {4}.".format(*words[1])))
    return pairs


def aligned(source, target, output=None, **keywords):
    return align(source, target, output, **{"source_lang": "en", "target_lang": "fr", "encoder": stand_in, **keywords})


def texts_of(alignment):
    return [(pair.source, pair.target) for pair in alignment.pairs]


def write(path, content):
    """Write text, bytes, or a list of lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else "".join(f"{line}\n" for line in content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_pair(source, target, pairs):
    return write(source, [pair[0] for pair in pairs]), write(target, [pair[1] for pair in pairs])
