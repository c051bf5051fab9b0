"""Writes unlinked's results as one HTML file that needs no server and no network."""

import argparse
from pathlib import Path

from unlinked.dashboard.page import write_page
from unlinked.dashboard.payload import build_payload
from unlinked.dashboard.source import RELATION_NAMES, SourceError, open_source


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m unlinked.dashboard", description=__doc__)
    parser.add_argument("source", type=Path, help="the export directory, or a .duckdb file")
    parser.add_argument(
        "--output", type=Path, default=Path("dashboard.html"), help="default: %(default)s"
    )
    parser.add_argument("--schema", help="the results' schema, if the database has several sets")
    for half in RELATION_NAMES:
        parser.add_argument(
            f"--{half}",
            action="append",
            default=[],
            metavar="ID",
            help=f"include this {half}, and nothing that isn't named; may be repeated",
        )
    options = parser.parse_args(arguments)
    output_path: Path = options.output

    if output_path.suffix.lower() not in (".html", ".htm"):
        raise SystemExit(f"unlinked: --output is {output_path}. Name a file that ends in .html.")
    selected_ids = {half: getattr(options, half) for half in RELATION_NAMES}
    try:
        with open_source(options.source, options.schema, selected_ids) as source:
            payload = build_payload(source)
    except SourceError as error:
        raise SystemExit(f"unlinked: {error}") from None
    try:
        write_page(payload, output_path)
    except OSError as error:
        raise SystemExit(
            f"unlinked: can't write {output_path} ({error.strerror}). Give another --output."
        ) from None
    print(f"Wrote {output_path}. Open it in a browser.")


if __name__ == "__main__":
    main()
