"""Keeps users' text as text, wherever it is shown."""

import hashlib
import re
import unicodedata

_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """On one line, with control characters written out. Safe in XML."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def for_log(text: str) -> str:
    """For a terminal or a CI log, where `::`, `##[`, `##vso[` and `##teamcity[` start commands."""
    return re.sub(r"##(?=\w*\[)", "# #", re.sub(":(?=:)", ": ", visible(text)))


def for_markdown(text: str) -> str:
    """No markup, HTML, table cell, link or mention survives. A zero-width space follows what GitHub would link."""
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", visible(text))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@|#|:(?=[\w/:+-])|(?<=www)\.", lambda found: found[0] + "&#8203;", text)


def safe_name(text: str) -> str:
    """A file name or MLflow key. Any text that is changed gets a hash of itself, so names stay distinct."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    name = re.sub(r"[^a-z0-9_]+", "-", plain).strip("-")[:60]
    reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d|worst|best|regressed", name)
    if name and "-" not in text and name == text.replace(" ", "-") and not reserved:
        return name
    return f"{name or 'x'}--{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
