"""Measure how much a model uses its context (CXMI), and show the translations that it changes."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_decoding_flags, add_number_flag, keywords_for
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="CHECKPOINT", help="A.pt:B.pt is an ensemble")
    parser.add_argument("--data", required=True, metavar="DIR", help="a data folder with the model's dictionaries")
    parser.add_argument("--subset", default="valid", metavar="NAME", help="default: %(default)s")
    add_number_flag(parser, "--top", "words and sentences to list", 10)
    parser.add_argument("--no-decode", dest="decode", action="store_false", help="only score: list no translations")
    add_decoding_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.analysis.cxmi import context_usage

    usage = context_usage(args.model, args.data, **keywords_for(context_usage, args))
    if args.json:
        print_json(usage)
        return
    rows = []
    for name, key in (("all", "cxmi"), ("source alone", "cxmi_source"), ("target alone", "cxmi_target")):
        values = getattr(usage, key), getattr(usage, f"{key}_control")
        rows.append([name, *(None if value is None else f"{value:.4f}" for value in values)])
    print(Table(["CXMI, nats a token", "own document", "another document"], rows).render())
    if usage.words:
        print("\n" + Table(["word", "count", "gain, nats"], [[w.word, w.count, w.gain] for w in usage.words]).render())
    for sentence in usage.sentences:
        print(f"\nLine {sentence.line} gains {sentence.gain:.1f} nats.")
        print(f"  previous   {sentence.previous}\n  source     {sentence.source}\n  reference  {sentence.reference}")
    if usage.changed is not None:
        print(f"\nTranslations that context changes: {usage.changed:,}")
    for change in usage.changes:
        print(f"\nLine {change.line}")
        for name in ("previous", "source", "alone", "in_context", "reference"):
            print(f"  {name.replace('_', ' '):<11}{getattr(change, name)}")
