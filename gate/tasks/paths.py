"""Models whose outputs lie in files that a task reads itself: run files, folders of masks, stacks of matrices."""

import glob
import os
from collections.abc import Mapping

from gate.core.objects import RERUN
from gate.core.problems import GateError
from gate.core.request import Request
from gate.inputs.sources import Saved, Source, role_of


def path_of(source: Source) -> str | None:
    given = source.data if isinstance(source, Saved) else source
    return os.fspath(given) if isinstance(given, str | os.PathLike) else None


def as_paths(given: Mapping[str, Source], request: Request | None) -> dict[str, str]:
    """The sources that are stated. What only a table can take is refused, or a baseline would be lost in silence."""
    paths, reruns = {}, list[str]()
    for name, source in given.items():
        if (path := path_of(source)) and name.startswith(RERUN):
            reruns += sorted(glob.glob(path)) or [path]
        elif path:
            paths[name] = path
        elif source is not None:
            raise _needs_a_table(role_of(name))
    if request is not None and request.derive is not None:
        raise _needs_a_table("derive")
    # A candidate among the reruns would excuse its own errors, and a run listed twice would hide the noise.
    roles = {os.path.realpath(path): role_of(name) for name, path in paths.items()}
    if own := [path for path in reruns if roles.get(os.path.realpath(path)) == "prediction"]:
        raise GateError(
            f"{own[0]} is named as a candidate and as a rerun, so it would excuse its own errors. Keep one."
        )
    distinct = {os.path.realpath(path): path for path in reruns if os.path.realpath(path) not in roles}
    return paths | {f"{RERUN}{number}": path for number, path in enumerate(distinct.values(), 1)}


def _needs_a_table(keyword: str) -> GateError:
    return GateError(f"`{keyword}` cannot be used with these inputs. Save each model's output, and give the paths.")
