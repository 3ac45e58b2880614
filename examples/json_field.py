"""Print one field of the JSON on standard input, or one of those that are worked out below."""

import json
import sys


def best_system(scores: dict) -> str:
    """Of `docnmt score`, the name with the highest BLEU."""
    return max(scores["systems"], key=lambda system: system["bleu"])["name"]


def best_average(selection: dict) -> str:
    """Of `docnmt select`, the checkpoints whose averaged weights have the highest BLEU."""
    averages = [trial for trial in selection["tried"] if trial["averaged"]] or selection["tried"]
    return ":".join(max(averages, key=lambda trial: trial["bleu"])["checkpoints"])


def best_ensemble(selection: dict) -> str:
    """Of `docnmt select`, the ensemble with the highest BLEU. It may have one member, but is no average of weights."""
    ensembles = [trial for trial in selection["tried"] if not trial["averaged"]]
    return ":".join(max(ensembles, key=lambda trial: trial["bleu"])["checkpoints"])


if __name__ == "__main__":
    result, field = json.load(sys.stdin), sys.argv[1]
    worked_out = {function.__name__: function for function in (best_system, best_average, best_ensemble)}
    print(worked_out[field](result) if field in worked_out else result[field])
