"""Whether the gate owns its process. The command does; `gate.check` is a guest in the caller's."""

import ctypes
import sys
import threading

OWNED = threading.Event()


def glibc() -> ctypes.CDLL | None:
    return library if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim") else None


def release_memory() -> None:
    """Between stages, gives back what the command told the allocator to keep."""
    if OWNED.is_set() and (library := glibc()):
        library.malloc_trim(0)
