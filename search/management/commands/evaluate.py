import tempfile
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from catalog.management.base import RbirCommand, existing_folder
from catalog.paths import readable, typed_path
from search.query import QueryError


class Command(RbirCommand):
    help = "Measure precision, mAP and times on a labelled folder. Your own catalogue is not touched."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="FOLDER", type=existing_folder)
        parser.add_argument("experiment", metavar="EXPERIMENT.toml", type=typed_path)
        parser.add_argument(
            "--out", metavar="DIR", required=True, type=typed_path, help="for the CSV and plots"
        )
        parser.add_argument(
            "--work", metavar="DIR", type=typed_path, help="keep the catalogue here, for next time"
        )

    def handle(self, folder: Path, experiment: Path, out: Path, work: Path | None, **_: Any) -> None:
        # Here rather than at the top, so that --help does not wait for matplotlib.
        from search.evaluation.experiment import Experiment
        from search.evaluation.installation import EvaluationError
        from search.evaluation.labelled import LabelledSet
        from search.evaluation.measuring import evaluate
        from search.evaluation.report import table, write_report

        try:
            labelled, plan = LabelledSet.load(folder), Experiment.load(experiment)
            if out.resolve().is_relative_to(labelled.images):
                raise EvaluationError("--out lies among the photos, where its plots would become a class.")
            out.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="rbir-evaluate-") as scratch:
                measured = evaluate(labelled, plan, (work or Path(scratch)).resolve() / labelled.key)
            write_report(measured, labelled.name, out)
        except (EvaluationError, QueryError) as error:
            raise CommandError(error) from error
        except OSError as error:
            raise CommandError(f"{readable(error.filename or out)}: {error.strerror}.") from error
        rows = table(measured)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())
