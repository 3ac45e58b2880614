"""What a GPU would be asked to do, counted on the tests' pretend GPU. It says nothing of time."""

import json
import sys
from pathlib import Path

from setting import Setting

BEAM, BATCH, MAX_TOKENS = 4, 128, 4096


def operations(setting: Setting) -> list[dict]:
    """For each decoding step, with each batch's encoder included, on a second pass over the test set."""
    data = setting.data("transformer", "test", testpref=[setting.corpus / "test"])
    arguments = [setting.checkpoint("transformer"), data, setting.every, setting.max_lens["transformer"]]
    (result,) = setting.in_turn({"counts": [sys.executable, __file__, *arguments]}, repeats=1).values()
    return json.loads(result["outputs"][0].splitlines()[-1])


def padding(setting: Setting) -> list[dict]:
    """Of one epoch's batches: the places that a GPU computes for each real token."""
    import numpy as np

    from fairseq_docnmt import Translator
    from fairseq_docnmt.data.dataset import DocumentDataset
    from fairseq_docnmt.data.folder import DataFolder
    from fairseq_docnmt.training.graphed_steps import GraphedSteps

    folder = DataFolder(setting.data("transformer", "train", trainpref=[setting.corpus / "train"]))
    (model,) = Translator.load(setting.checkpoint("transformer"), data=folder.path, cpu=True).ensemble.models
    dataset = DocumentDataset(folder.load_split("train", folder.languages()), model.batch_format, is_training=True)
    shape_of, rows = GraphedSteps(model.requires_grad_(), None, None, MAX_TOKENS).shape_of, []
    for name, dataset.rounds_lengths in (("fairseq's batches", False), ("--cuda-graphs", True)):
        np.random.seed(0)
        shapes = []
        for indices in dataset.batch_by_size(dataset.ordered_indices(), MAX_TOKENS):
            sample = dataset.collater([dataset[index] for index in indices])
            own = (sample["net_input"]["src_tokens"].shape, sample["target"].shape)
            shapes.append((shape_of(sample),) * 2 if dataset.rounds_lengths else own)
        places, real = np.prod(shapes, axis=2), dataset.source_sizes.sum() + dataset.target_sizes.sum()
        figures = {
            "places a token": places.sum() / real,
            "largest batch": int(places.max()),
            "shapes": len(set(shapes)),
        }
        rows.append({"side": name, **figures})
    return rows


def _count(checkpoint: str, data: str, every: str, max_len: str) -> list[dict]:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from fairseq_docnmt import Translator, register
    from support import pretend_gpu

    register()
    from fairseq_docnmt.search import beam, fairseq_ensemble

    counted, steps = pretend_gpu.S, []
    ours, stock = beam.Beams.extend, fairseq_ensemble.ScoredEnsemble.forward_decoder
    beam.Beams.extend = lambda *args: steps.append(1) or ours(*args)
    fairseq_ensemble.ScoredEnsemble.forward_decoder = lambda *args: steps.append(1) or stock(*args)
    pretend_gpu.install()
    replay, inside = pretend_gpu.Graph.replay, []
    pretend_gpu.Graph.replay = lambda graph: inside.append(len(graph.tape)) or replay(graph)
    lines, rows = Path(data, "raw/test.en").read_text("utf-8").splitlines()[:: int(every)], []
    sides = {"fairseq's search": {"stock_generator": True}, "ours, no CUDA graphs": {"cuda_graphs": False}, "ours": {}}
    for members, (name, options) in ((members, side) for members in (1, 4) for side in sides.items()):
        options |= {"beam": BEAM, "batch_size": BATCH, "max_len": int(max_len), "bare": True, "no_guards": True}
        translator = Translator.load([checkpoint] * members, data=data, **options)
        pretend_gpu.reset()
        if name == "ours":
            translator.translate([lines])
        graphs = counted.graphs
        pretend_gpu.reset(), steps.clear(), inside.clear()
        translator.translate([lines])
        rows.append(
            {
                "side": name,
                "members": members,
                "launches": counted.kernels / len(steps),
                "operations inside graphs": sum(inside) / len(steps),
                "waits": counted.syncs.total() / len(steps),
                "graphs in all": graphs + counted.graphs,
            }
        )
    return rows


if __name__ == "__main__":
    print(json.dumps(_count(*sys.argv[1:])))
