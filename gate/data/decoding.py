"""From bytes to text."""

from collections.abc import Iterator
from typing import IO

from gate.core.problems import GateError

_BLOCK_BYTES = 2**21
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(content: bytes, name: str) -> str:
    """With every line ending as \\n."""
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=10, enable_fallback=False).best()
    if best is None:
        raise GateError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or as Parquet.")
    text = str(best)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """A few megabytes of whole lines at a time. UTF-16, with its zero bytes, cannot be cut so, and is one block."""
    while block := stream.read(_BLOCK_BYTES):
        yield block + (stream.read() if b"\0" in block else stream.readline())
