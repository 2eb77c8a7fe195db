import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gate

FOLDERS = ["--task", "attention", "--prediction", "new", "--baseline", "old", "--no-mlflow"]


def alignment(rng, inputs, wander=1.0, stall=1.0):
    """Attention that walks through the input at an uneven pace, and goes no further than the share `stall`."""
    steps = int(inputs * rng.uniform(2.5, 3.5))
    pace = np.cumsum(rng.gamma(1 / wander, size=steps))
    centres = np.minimum(pace / pace[-1], stall) * (inputs - 1)
    weights = np.exp(-((np.arange(inputs) - centres[:, None]) ** 2))
    return weights / weights.sum(axis=1, keepdims=True)


def write_folders(utterances=40, wander=1.0, stall=1.0):
    """The candidate stalls on the long inputs only."""
    rng = np.random.default_rng(0)
    Path("new").mkdir(), Path("old").mkdir()
    for index, inputs in enumerate(rng.integers(10, 41, utterances)):
        np.save(f"new/{index:03}.npy", alignment(rng, inputs, wander, stall if inputs > 35 else 1))
        np.save(f"old/{index:03}.npy", alignment(rng, inputs, 3))


def per_utterance(data, prediction=None, **policy):
    policy |= {"task": "attention", "checks": {"loss": {"max": 1}}}
    gate.check(data, prediction=prediction, policy=policy, mlflow=False, report=False)
    return pd.read_csv("gate-report/per-utterance.csv")


def values(matrix, **policy):
    np.save("one.npy", matrix)
    return per_utterance("one.npy", **policy).iloc[0]


def test_an_equal_model_passes(command):
    write_folders(wander=3)
    assert command("check", *FOLDERS, "--no-report").code == 0


@pytest.mark.slow
def test_a_better_model_that_stalls_on_long_input_is_blocked_and_drawn(command):
    write_folders(240, wander=0.1, stall=0.5)
    outcome = command("check", *FOLDERS)
    assert outcome.result["mean_loss"] < outcome.result["baseline_mean_loss"]
    assert outcome.code == 1
    assert list(outcome.result["slices"][0]["where"]) == ["input_length"]
    worst = pd.read_csv("gate-report/samples/worst.csv", dtype=str)["id"][0]
    assert Image.open(f"gate-report/samples/worst/1-{worst}.png").size == (640, 260)


def test_the_guided_loss_is_the_published_formula():
    matrix = np.random.default_rng(0).dirichlet(np.ones(5), 11)
    terms = [
        matrix[t, n] * (1 - math.exp(-((n / 5 - t / 11) ** 2) / (2 * 0.3**2))) for t in range(11) for n in range(5)
    ]
    found = values(matrix, attention={"width": 0.3})
    assert found.guided_loss == pytest.approx(sum(terms) / 11)
    assert found.focus == pytest.approx(matrix.max(axis=1).mean())


@pytest.mark.parametrize(
    ("path", "skipped", "repeated"),
    [
        ([0, 1, 2, 3, 4, 5, 6, 7], 0, 0),
        ([0, 0, 1, 1, 4, 4, 5, 6, 7, 7], 2 / 8, 0),
        ([0, 1, 2, 3, 4, 5, 5, 2, 2, 3, 4, 5, 6, 7], 0, 3 / 14),
        ([0, 1, 7, 2, 3, 4, 5, 6, 7], 0, 0),
    ],
)
def test_skips_and_repeats(path, skipped, repeated):
    found = values(np.eye(8)[path])
    assert (found.skipped, found.repeated, found.focus) == pytest.approx((skipped, repeated, 1))


def test_layout_and_padding_change_nothing():
    write_folders(5)
    expected = per_utterance("new").drop(columns="id")
    matrices = [np.load(file) for file in sorted(Path("new").iterdir())]
    stack = np.array([np.pad(m, [(0, 150 - len(m)), (0, 45 - m.shape[1])]) for m in matrices])
    np.save("zeros.npy", stack), np.save("turned.npy", stack.transpose(0, 2, 1))
    np.save("filled.npy", np.where(stack.any(axis=2, keepdims=True), stack, 1 / 45))
    lengths = pd.DataFrame([matrix.shape for matrix in matrices], columns=["output_length", "input_length"])
    for found in (per_utterance("zeros.npy"), per_utterance("turned.npy"), per_utterance(lengths, "filled.npy")):
        pd.testing.assert_frame_equal(found.drop(columns="id"), expected)
    assert "output_length" not in pd.read_csv("gate-report/samples/worst.csv")


def test_input_that_only_the_baseline_reaches_was_skipped(command):
    np.save("new.npy", np.eye(8)[[0, 1, 2, 3]]), np.save("old.npy", np.eye(8))
    command("check", "new.npy", "--task", "attention", "--baseline-from", "old.npy", "--no-report", "--no-mlflow")
    assert pd.read_csv("gate-report/per-utterance.csv")["skipped"][0] == 0.5


def test_padding_that_holds_weights_is_not_judged_as_speech(command):
    """A model that dawdles would look better than the baseline, whose alignment ends where the padding starts."""
    sound = np.eye(10)[np.arange(60).clip(max=29) // 3]
    np.save("old.npy", [sound] * 8), np.save("new.npy", [np.eye(10)[np.arange(60) // 6]] * 8)
    pd.DataFrame({"id": range(8), "output_length": 30}).to_csv("lengths.csv", index=False)
    arguments = "--task", "attention", "--prediction", "new.npy", "--baseline", "old.npy", "--no-report", "--no-mlflow"
    assert "look padded" in command("check", *arguments).err
    assert command("check", "lengths.csv", *arguments).code == 1


def test_the_candidates_length_does_not_cut_the_baseline_short(command):
    np.save("new.npy", np.eye(8)[np.arange(16) // 2]), np.save("old.npy", np.eye(8)[np.arange(32) // 4])
    Path("manifest.csv").write_text("prediction,baseline,output_length\nnew.npy,old.npy,16\n")
    assert per_utterance("manifest.csv")["baseline_output_steps"][0] == 32


def test_input_that_the_candidate_truncated_was_skipped():
    Path("new").mkdir(), Path("old").mkdir()
    for inputs in (6, 8, 16):
        np.save(f"new/{inputs:02}.npy", np.eye(min(inputs, 8))), np.save(f"old/{inputs:02}.npy", np.eye(inputs))
    gate.check(task="attention", prediction="new", baseline="old", mlflow=False, report=False)
    assert pd.read_csv("gate-report/per-utterance.csv")["skipped"].to_list() == [0, 0, 0.5]


def test_without_a_baseline_attention_that_learnt_nothing_is_blocked(command):
    write_folders(10)
    np.save("flat.npy", np.full((10, 30, 10), 0.1))
    codes = [command("check", data, *FOLDERS[:2], "--no-report", "--no-mlflow").code for data in ("new", "flat.npy")]
    assert codes == [0, 1]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((4, 6, 3)), "File 2 of new has the shape (4, 6, 3)"),
        (np.ones(7), "File 2 of new has the shape (7,)"),
        (np.ones((0, 3)), "File 2 of new"),
        (-np.ones((6, 3)), "File 2 of new holds negative weights"),
        (np.zeros((6, 3)), "File 2 of new holds only zeros"),
        (np.full((6, 3), np.inf), "File 2 of new holds NaN or infinite"),
        (np.array([["a"]]), "File 2 of new holds <U1"),
    ],
)
def test_a_bad_matrix_is_named(command, matrix, message):
    write_folders(3)
    np.save("new/001.npy", matrix)
    outcome = command("check", *FOLDERS)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,new/000.npy,999", "fewer than its stated lengths"),
        ("a,new/000.npy,0", "'input_length' is no whole number above 0 in row 1"),
        ("a,new/absent.npy,5", "in row 1 of manifest.csv cannot be read: no such file"),
        ("a,,5", "'prediction' is empty in row 1"),
    ],
)
def test_a_bad_manifest_is_refused(command, row, message):
    write_folders(1)
    Path("manifest.csv").write_text(f"id,prediction,input_length\n{row}\n")
    outcome = command("check", "manifest.csv", "--task", "attention", "--no-mlflow")
    assert outcome.code == 2
    assert message in outcome.err
