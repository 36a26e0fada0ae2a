import argparse
from typing import Any

from django.core.management import CommandError, CommandParser
from pydantic import ValidationError

from catalog.management.base import RbirCommand
from catalog.paths import printable
from search.query import QueryError, explain
from search.results import Answer


def _list_of(kind: type, example: str) -> Any:
    def parse(text: str) -> list[Any]:
        try:
            return [kind(item) for item in text.strip("[]() ").replace(",", " ").split() or [text]]
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected something like {example}, not {text!r}") from None

    return parse


class Command(RbirCommand):
    help = "Find the photos that contain the given parts of a file or of an indexed image."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("photo", metavar="FILE_OR_ID", nargs="?", help="write ./7 for a file named 7")
        source.add_argument("--batch", metavar="FILE", help="one JSON Query a line, or - for standard input")
        parser.add_argument(
            "--box",
            metavar="x0,y0,x1,y1",
            type=_list_of(float, "0.1,0.2,0.4,0.6"),
            action="append",
            help="a part, as fractions of the photo; may be repeated",
        )
        parser.add_argument("--regions", metavar="1,4", type=_list_of(int, "1,4"), help="as if clicked")
        parser.add_argument(
            "--mask", metavar="FILE", help="a part, as an image: white counts fully, black not"
        )
        parser.add_argument("--preset", help="with --batch, for the lines that name none")
        parser.add_argument("-k", metavar="N", type=int, help="how many photos to list (default: 20)")
        parser.add_argument("--json", dest="as_json", action="store_true", help="print the answer as JSON")

    def handle(self, **options: Any) -> None:
        # Here rather than at the top, so that --help does not wait for the engine.
        from search.catch_up import catch_up
        from search.management.searching import answer_lines, answer_options

        defaults = {key: options[key] for key in ("preset", "k") if options[key] is not None}
        parts = [{"box": box} for box in options["box"] or []]
        parts += [{"mask_file": options["mask"]}] * (options["mask"] is not None)
        catch_up()
        if options["batch"] is None:
            try:
                found = answer_options(options["photo"], parts, options["regions"], defaults)
            except ValidationError as error:
                raise CommandError(explain(error)) from error
            except QueryError as error:
                raise CommandError(error) from error
            self.stdout.write(
                found.model_dump_json(ensure_ascii=True) if options["as_json"] else _table(found)
            )
            if found.partial:
                self.stderr.write(found.shortfall)
            elif unindexed := found.stats["unindexed"]:
                self.stderr.write(
                    f"Photos left out, as they are not indexed with this preset: {unindexed:,}."
                )
            if outdated := found.stats["outdated"]:
                self.stderr.write(
                    f"Photos searched only roughly, as an earlier version indexed them: {outdated:,}. "
                    "`serve` or `import_images` indexes them again."
                )
        elif parts or options["regions"]:
            raise CommandError("With --batch, each line gives its own parts.")
        else:
            answer_lines(options["batch"], defaults, self.stdout)


def _table(found: Answer) -> str:
    lines = ["rank  score  image  path  (matched boxes)"]
    for result in found.results:
        boxes = "  ".join(",".join(f"{value:.2f}" for value in match.box) for match in result.matches)
        lines.append(
            f"{result.rank:4}  {result.score:.3f}  {result.image:5}  {printable(result.path)}  ({boxes})"
        )
    return "\n".join(lines)
