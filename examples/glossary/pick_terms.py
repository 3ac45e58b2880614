#!/usr/bin/env python3
"""Print a glossary of terms that parallel text translates in one way, and that a model misses at least half the time."""

import argparse
import re
from collections import Counter, defaultdict
from random import Random

from fairseq_docnmt import Translator
from fairseq_docnmt.corpus.prefix import files_of
from fairseq_docnmt.markup.glossary import Glossary

LEAST_SENTENCES, LEAST_DICE, SAMPLES = 8, 0.5, 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("prefixes", nargs="+", metavar="PREFIX")
parser.add_argument("--terms", type=int, default=50)
args = parser.parse_args()

translator = Translator.load(args.model, beam=1, bare=True, no_guards=True)
languages = [side.language for side in translator.ensemble.languages.sides]
pairs = [row.texts for prefix in args.prefixes for row in files_of(prefix, languages).sentences()]


def phrases(text, most_words):
    """Runs of words that start and end with a long word in lower case."""
    words = re.findall(r"[\w-]+|\S", text)
    runs = (words[start : start + size] for size in range(1, most_words + 1) for start in range(len(words)))
    return {
        " ".join(run)
        for run in runs
        if all(re.fullmatch(r"[^\W\dA-Z]{4,}", run[end]) for end in (0, -1)) and "".join(run).isalpha()
    }


targets = [phrases(target, 3) for _, target in pairs]
target_counts, places = Counter(phrase for found in targets for phrase in found), defaultdict(list)
for place, (source, _) in enumerate(pairs):
    for phrase in phrases(source, 2):
        places[phrase].append(place)


def is_noun(phrase, found):
    """An adjective has no single translation, since it agrees. It seldom comes just before a sign or a short word."""
    return (
        sum(bool(re.search(rf"\b{phrase}([,.;:)]| \w{{1,3}} )", pairs[place][0])) for place in found) > len(found) / 2
    )


candidates = {}
for phrase, found in sorted(places.items(), key=lambda entry: (-len(entry[1]), entry[0])):
    if len(found) >= LEAST_SENTENCES and not phrase.endswith(("s", "ed", "ly")) and is_noun(phrase, found):
        together = Counter(other for place in found for other in targets[place])
        dice, other = max((2 * count / (len(found) + target_counts[other]), other) for other, count in together.items())
        if dice >= LEAST_DICE and len(other.split()) >= len(phrase.split()) and other[-1] not in "sx":
            candidates[phrase] = other

samples = {phrase: [pairs[place][0] for place in Random(0).sample(places[phrase], SAMPLES)] for phrase in candidates}
sentences = sorted({sentence for found in samples.values() for sentence in found})
outputs = dict(zip(sentences, translator.translate([sentences])[0], strict=True))
missed = [
    (phrase, other)
    for phrase, other in candidates.items()
    if (Glossary([(phrase, other)], *languages).share_in(samples[phrase], [outputs[s] for s in samples[phrase]]) or 0)
    <= 50
]
for pair in missed[: args.terms]:
    print(*pair, sep="\t")
