import re
import tomllib

from conftest import ROOT


def test_the_picture_shows_the_layers_that_are_enforced_and_the_files_exist():
    page = (ROOT / "docs/5-methods/architecture.md").read_text(encoding="utf-8")
    (contract, *_) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert ["__main__", *re.findall(r"(?m)^(\w+)  ", page)] == contract["layers"]
    assert [name for name in re.findall(r"`([\w/]+\.py)`", page) if not any((ROOT / "gate").rglob(name))] == []
