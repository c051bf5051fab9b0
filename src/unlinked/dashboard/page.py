"""Writes the payload, the styles and the scripts into one HTML file."""

import base64
import os
from pathlib import Path

import jinja2

from unlinked.dashboard.payload import Payload

_ASSETS = Path(__file__).with_name("assets")


def write_page(payload: Payload, output_path: Path) -> None:
    """Replaces `output_path` atomically, so that a web server never sends a partial file."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    stream = environment.get_template("page.html.jinja").stream(
        payload=payload, import_map=_build_import_map()
    )
    output_path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = output_path.with_name(f".{output_path.name}.{os.getpid()}")
    try:
        stream.dump(str(temp_path), encoding="utf-8")
        temp_path.replace(output_path)
    finally:
        temp_path.unlink(missing_ok=True)


def _build_import_map() -> dict[str, dict[str, str]]:
    """Inlines each ES module as a data URL, so that the page needs no bundler."""
    imports = {}
    for path in sorted(_ASSETS.glob("scripts/**/*.js")):
        specifier = path.relative_to(_ASSETS).as_posix()
        code = path.read_bytes() + f"//# sourceURL={specifier}".encode()
        imports[specifier] = f"data:text/javascript;base64,{base64.b64encode(code).decode()}"
    return {"imports": imports}
