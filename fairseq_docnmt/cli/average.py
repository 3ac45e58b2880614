"""Average the weights of checkpoints of one run, or of a model and its parent."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoints", nargs="+", metavar="CHECKPOINT")
    parser.add_argument("--weights", nargs="+", type=float, metavar="W", help="one for each (default: equal)")
    parser.add_argument("--init-dicts", metavar="DIR", help="a stock parent's dictionaries (default: as in training)")
    parser.add_argument("-o", "--output", required=True, metavar="FILE")


def run(args: Namespace) -> None:
    from fairseq_docnmt.checkpoints.averaging import average

    average(args.checkpoints, args.output, args.weights, args.init_dicts)
