from collections.abc import Sequence


def print_row(*cells: object) -> None:
    """One row of a Markdown table, printed as soon as it is measured."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(names: Sequence[str]) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
