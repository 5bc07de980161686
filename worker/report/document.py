"""The page as one HTML document, with its scripts and style inside and a policy that allows only those."""

import base64
import functools
import hashlib
import html
from importlib.resources import files
from typing import Any

import orjson

_SCRIPTS = (
    "vendor/d3.min.js",
    "vendor/plot.min.js",
    "elements.js",
    "patch.js",
    "words.js",
    "names.js",
    "address.js",
    "frame.js",
    "story.js",
    "zoom.js",
    "cursor.js",
    "charts.js",
    "levels.js",
    "headline.js",
    "closeup.js",
    "neighbours.js",
    "shares.js",
    "lifelines.js",
    "profiles.js",
    "means.js",
    "trails.js",
    "hours.js",
    "events.js",
    "model_page.js",
    "fleet_page.js",
    "fleet_table.js",
    "sources.js",
    "status.js",
    "main.js",
)


def document(title: str, contents: bytes | None = None) -> bytes:
    """`contents` come from `embeddable`. Without them the page asks the worker that served it."""
    style, scripts = _asset("page.css"), [_asset(name) for name in _SCRIPTS]
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_hash, scripts))}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        + ("; connect-src 'self'" if contents is None else "")
    )
    page = _asset("page.html").format(
        policy=policy,
        title=html.escape(title),
        style=style,
        licences=_asset("vendor/LICENSES.txt"),
        contents=(contents or b"null").decode(),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )
    return page.encode()


def embeddable(value: Any) -> bytes:
    """JSON that cannot end the script element it is put in."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", b"\\u003c")


@functools.cache
def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
