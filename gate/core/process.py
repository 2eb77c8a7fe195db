"""Whether the gate owns its process. The command does; `gate.check` is a guest in the caller's."""

import threading

OWNED = threading.Event()
