"""The one entry point: ``python -m benchmarks NAME``. docs/benchmarks.md has the methods and the figures."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

# Each is a module with ``run(options)``, imported only when chosen because peers are heavy.
BENCHMARKS = {
    "engine": "search beside NumPy, SciPy and FAISS on generated vectors, and its memory",
    "million": "10,000 to a million images perturbed from a FOLDER of photos; needs 40 GB of disk",
    "constrained": "three parts with and without relations, limits and weights, on generated photos",
    "hardness": "the generated vectors beside those of a real index, whose FOLDER is given",
    "scaling": "thesis 5.1: time and candidates of each method, plotted in docs/plots",
    "signatures": "Jigsaw's filtering beside FAISS on a FOLDER of photos, plotted in docs/plots",
    "quality": "mAP, precision and times of presets on labelled sets, through `evaluate`",
    "marks": "mAP of `same-fine` on generated scans, with a stamp or mark on 1% of each",
    "levers": "what each lever of `objects` gains, on both halves of a set and where it might do harm",
    "shots": "`same` on things from one labelled FOLDER, turned, relit and covered on photos of another",
    "segmenters": "Rand index, variation of information, covering and time on BSDS",
    "indexing": "photos a second beside PyTorch, memory and disk",
    "workers": "the steady rate of indexing a FOLDER with one worker and with two, local and Celery",
    "workbench": "two-part queries beside whole-image search, and one round of feedback",
    "stability": "mAP after importing in another order, and after near-identical frames",
    "timings": "every feature through every interface, on 100 and 100,000 images grown from a FOLDER",
    "catalogue": "time and SQL queries of every page at 200,000 files, replicated from a FOLDER of photos",
    "crowd": "eight clients searching for two minutes while a FOLDER of photos is imported",
    "fan_out": "queries on three shards beside the single index, on PostgreSQL and Redis",
    "rescan": "rescanning an unchanged tree of 200,000 files, beside find",
    "faults": "50 SIGKILLs and a full disk during imports, uploads and reindexing, beside an undisturbed run",
}
NEED_A_FOLDER = {"crowd", "hardness", "indexing", "quality", "stability", "workbench", "workers"}


def main() -> None:
    listing = "\n".join(f"  {name:12}{about}" for name, about in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("sets", metavar="FOLDER", nargs="*", type=Path, help="data sets, where one is needed")
    parser.add_argument(
        "--presets", metavar="A,B", help="quality, marks, timings: those to measure. levers: one"
    )
    parser.add_argument(
        "--work", type=Path, help="keep catalogues here, so that a second run imports nothing"
    )
    parser.add_argument("--seed", type=int, default=2, help="marks: which pages to generate")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the size of what is generated")
    parser.add_argument(
        "--database", metavar="URL", default="", help="catalogue, crowd: an empty PostgreSQL database to fill"
    )
    kinds = ["clustered", "uniform"]
    parser.add_argument(
        "--vectors", nargs="+", choices=kinds, default=kinds, help="engine: which to generate"
    )
    options = parser.parse_args()
    if options.name in NEED_A_FOLDER and not options.sets:
        parser.error(f"{options.name} needs a FOLDER: see docs/benchmarks.md")
    # These hold OpenBLAS to an older kernel, and peers run at their best. It reads them as NumPy loads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="rbir-benchmark-") as scratch:
        options.work = (options.work or Path(scratch)).resolve()
        importlib.import_module(f"benchmarks.{options.name}").run(options)


if __name__ == "__main__":
    main()
