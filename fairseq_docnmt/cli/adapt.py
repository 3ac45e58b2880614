"""Train a model on your own translations, in a given time and with no training flag."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_cpu_flag, keywords_for
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("parent", metavar="PARENT", help="a checkpoint, or a name or folder that `import` takes")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="default: the checkpoint's")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="default: the checkpoint's")
    meaning = "parallel text to learn from: anything that `prepare` reads"
    parser.add_argument("--corpus", required=True, nargs="+", action="extend", metavar="TEXT", help=meaning)
    parser.add_argument("--dev", metavar="TEXT", help="text like that to translate (default: documents set aside)")
    parser.add_argument("--keep", metavar="TEXT", help="a dev set of what the model must not forget")
    parser.add_argument("--max-drop", type=float, metavar="BLEU", help="the most to lose on --keep (default: 0.5)")
    parser.add_argument("--minutes", type=float, metavar="N", help="for the whole job (default: 30)")
    parser.add_argument("--work", metavar="DIR", help="for text, logs and checkpoints (default: OUT-work, by OUT.pt)")
    parser.add_argument("-o", "--output", required=True, metavar="OUT.pt", help="the new checkpoint")
    add_cpu_flag(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    if args.max_drop is not None and not args.keep:
        raise UserError("--max-drop limits the loss on the old domain. Name its dev set with --keep.")
    from fairseq_docnmt.adaptation.adapt import adapt

    result = adapt(args.parent, args.corpus, args.output, **keywords_for(adapt, args))
    if args.json:
        print_json(result)
        return
    rows = []
    for name, change in (("dev", result.dev), ("keep", result.keep)):
        if change:
            scores = [change.before, change.after, f"{change.after - change.before:+.2f}", f"{change.p_value:.3f}"]
            rows.append([name, change.sentences, change.beam, *scores])
    print(Table(["set", "sentences", "beam", "BLEU before", "BLEU after", "change", "p"], rows).render())
    print(f"\nBLEU: {result.dev.signature}")
    if result.is_better:
        print(f"Saved {result.chosen} as {result.output}.")
    else:
        limit = ", within --max-drop" if result.keep else ""
        print(f"Found no model better than the parent beyond noise{limit}, so {result.output} is the parent itself.")
