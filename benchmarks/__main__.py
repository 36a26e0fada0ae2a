"""The one entry point: ``python -m benchmarks NAME``. docs/benchmarks.md has the methods and the figures."""

import argparse
import importlib
import tempfile
from pathlib import Path

# Each is a module with ``run(options)``, imported only when chosen because peers are heavy.
BENCHMARKS = {
    "quality": "mAP and precision of box queries, beside the whole photo as the query",
    "timings": "import, command line and pages, on one labelled set",
}


def main() -> None:
    listing = "\n".join(f"  {name:12}{about}" for name, about in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog=f"benchmarks:\n{listing}",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("sets", metavar="FOLDER", nargs="*", type=Path, help="data sets, where one is needed")
    parser.add_argument("--presets", metavar="A,B", default="objects")
    parser.add_argument(
        "--work", type=Path, help="keep catalogues here, so that a second run imports nothing"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="rbir-benchmark-") as scratch:
        options.work = (options.work or Path(scratch)).resolve()
        importlib.import_module(f"benchmarks.{options.name}").run(options)


if __name__ == "__main__":
    main()
