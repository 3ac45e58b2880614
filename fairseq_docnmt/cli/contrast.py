"""Measure accuracy on a contrastive suite, and compare two models."""

from argparse import ArgumentParser, Namespace

from fairseq_docnmt.cli.output import add_json_flag, print_json
from fairseq_docnmt.cli.shared_flags import add_cpu_flag, add_data_flag, add_window_flag, keywords_for
from fairseq_docnmt.evaluation.tables import Table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="CHECKPOINT", help="A.pt:B.pt is an ensemble")
    parser.add_argument("against", nargs="?", metavar="OTHER", help="a second model, for McNemar's test")
    parser.add_argument("--suite", required=True, metavar="PATH", help="a JSON or JSONL file, a prefix, or a folder")
    parser.add_argument("--context", nargs=2, metavar=("SOURCE", "TARGET"), help="ContraPro's context files")
    parser.add_argument("--category", metavar="NAME", help="score only this category, or this evidence of labels.tsv")
    add_window_flag(parser)
    parser.add_argument("--against-window", type=int, metavar="N", help="the second model's (default: the same)")
    add_data_flag(parser)
    add_cpu_flag(parser)
    add_json_flag(parser)


def run(args: Namespace) -> None:
    from fairseq_docnmt.analysis.contrast import contrast

    result = contrast(args.model, args.suite, context_files=args.context, **keywords_for(contrast, args))
    if args.json:
        print_json(result)
        return
    models = [result, result.against] if result.against else [result]
    groups = {"all": list(models)}
    for field in ("suite", "category", "distance"):
        for name in getattr(result, f"by_{field}") if len(getattr(result, f"by_{field}")) > 1 else []:
            groups[f"{field} {name}"] = [getattr(model, f"by_{field}")[name] for model in models]
    rows = []
    for name, found in groups.items():
        accuracies = ["{:.1f} ({:.1f} to {:.1f})".format(each.accuracy, *each.interval) for each in found]
        rows.append([name, found[0].total, *accuracies])
    print(Table(["accuracy (95% interval)", "examples", *(model.model for model in models)], rows).render())
    if result.against:
        print(f"\nMcNemar's test: p = {result.p_value:.4g}")
