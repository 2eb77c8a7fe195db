"""`gate.check` in a process that is someone else's."""

import subprocess
import sys

import pytest
from conftest import ROOT

pytestmark = pytest.mark.slow

FORKING = """
import multiprocessing, os, pandas, gate
from tables import judge, regression_table
before = dict(os.environ)

def model(rows):
    import sklearn.linear_model
    return 50 + 3 * rows["size"]

def loss(table):
    policy = {"checks": {"loss": {"max": 9}}}
    return gate.check(table, model=lambda rows: model(rows), policy=policy, mlflow=False, out=None).mean_loss

here = loss(regression_table())
assert dict(os.environ) == before, set(os.environ) ^ set(before)

import polars
tables = [regression_table(), polars.from_pandas(regression_table())]

def in_worker(place):
    return loss(tables[place])

with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(in_worker, [0, 1]).get(60) == [here, here]
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_the_environment_stays_and_a_forked_worker_gets_the_same_result(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=":")
    for name in ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "_RJEM_MALLOC_CONF"):
        monkeypatch.delenv(name, raising=False)
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
