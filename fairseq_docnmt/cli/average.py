"""Average the weights of checkpoints of one run, or of a model and its parent."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_decoding_flags, add_dev_bleu_flags, keywords_for
from fairseq_docnmt.errors import UserError
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT", help="with --tune: the child, then its parent")
    parser.add_argument("--weights", nargs="+", type=float, metavar="W", help="one for each (default: equal)")
    parser.add_argument("--init-dicts", metavar="DIR", help="a stock parent's dictionaries (default: as in training)")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the new checkpoint")
    parser.add_argument("--tune", metavar="DATA", help="find the best weights on this dev set: a prefix or data folder")
    parser.add_argument("--keep", metavar="DATA", help="the old domain's dev set")
    parser.add_argument("--max-drop", type=float, metavar="BLEU", help="the most to lose on --keep (default: 0.5)")
    add_dev_bleu_flags(parser)
    add_decoding_flags(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    if args.max_drop is not None and not args.keep:
        raise UserError("--max-drop limits the loss on the old domain. Name its dev set with --keep.")
    if args.tune:
        _tune(args)
        return
    if args.keep:
        raise UserError("--keep limits a search for the best weights. Name the new domain's dev set with --tune.")
    from fairseq_docnmt.checkpoints.averaging import average

    average(args.checkpoints, args.output, args.weights, args.init_dicts)
    if args.json:
        print_json({"output": args.output})


def _tune(args: Namespace) -> None:
    if args.weights or len(args.checkpoints) != 2:
        raise UserError("--tune finds the weights of two checkpoints. Name the child and its parent, and no --weights.")
    from fairseq_docnmt.analysis.mixing import tune_average

    child, parent = args.checkpoints
    result = tune_average(child, parent, args.output, **keywords_for(tune_average, args))
    if args.json:
        print_json(result)
        return
    rows = []
    for mix in result.tried:
        note = "within noise" if mix.is_within_noise else ""
        if mix == result.best:
            note = "saved"
        elif not mix.is_allowed:
            note = "forgets too much"
        rows.append([f"{mix.weight:g}", mix.tune_bleu, mix.keep_bleu, mix.drop, note])
    print(Table(["child's share", "new domain", "old domain", "drop", ""], rows).render())
    print(f"\nBLEU: {result.signature}")
    among = ", of the mixes within --max-drop" if args.keep else ""
    print(f"Saved{among}: {result.best.weight:g} of the child. {result.reason}")
