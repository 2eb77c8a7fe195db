import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage, stats
from sklearn.metrics import f1_score, jaccard_score

import gate
from gate import GateError

FOLDERS = ["--task", "segmentation", "--target", "truth", "--prediction", "new", "--baseline", "old"]
ANY = {"iou": {"min": 0}}


def save(path, mask):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if path.endswith(".npy"):
        np.save(path, mask)
    elif path.endswith(".npz"):
        np.savez_compressed(path, mask)
    else:
        (mask if isinstance(mask, Image.Image) else Image.fromarray(mask)).save(path)


def disc(x, y, radius):
    return (np.hypot(*(np.indices((40, 48)) - np.array([y, x])[:, None, None])) < radius).astype(np.uint8)


def write_discs(images=40, noise=1.0, dark_noise=None):
    """A disc on each photo, which both models find roughly. One photo in six is dark."""
    rng, masks = np.random.default_rng(0), {"truth": [], "new": [], "old": []}
    for index in range(images):
        true, dark = np.array([*rng.uniform(14, 28, 2), rng.uniform(6, 11)]), index % 6 == 0
        for name, spread in (("truth", 0), ("new", dark_noise if dark and dark_noise else noise), ("old", 1)):
            masks[name].append(disc(*(true + spread * rng.normal(size=3) * [1, 1, 0.3])))
            save(f"{name}/{index:03}.png", masks[name][-1] * 255)
        save(
            f"photos/{index:03}.jpg",
            (masks["truth"][-1] * 30 + rng.integers(*(10, 30) if dark else (90, 200))).astype("u1"),
        )
    return {name: np.array(arrays) for name, arrays in masks.items()}


def judge(checks=ANY, data=None, *, baseline=None, **options):
    policy = {"task": "segmentation", "segmentation": options, **({"checks": checks} if checks else {})}
    roles = {"target": Path("truth"), "prediction": Path("new"), "baseline": baseline}
    return gate.check(data, policy=policy, **roles, mlflow=False, report=False)


def per_image(**options):
    judge(**options)
    return pd.read_csv("gate-report/per-image.csv")


def test_an_equal_model_passes(command):
    write_discs()
    assert command("check", *FOLDERS, "--no-report", "--no-mlflow").code == 0


@pytest.mark.slow
def test_a_better_model_that_fails_on_dark_photos_is_blocked_and_drawn(command):
    write_discs(240, noise=0.2, dark_noise=4)
    outcome = command("check", "photos", *FOLDERS, "--no-mlflow")
    result = outcome.result
    assert result["mean_loss"] < result["baseline_mean_loss"]
    assert outcome.code == 1
    assert list(result["slices"][0]["where"]) == ["brightness"]
    picture = np.asarray(Image.open(min(Path("gate-report/samples/regressed").iterdir())).convert("RGB")).astype(int)
    missed = (picture[20:-20, :, 2] - picture[20:-20, :, 0] > 150).sum(axis=0)
    assert missed[:256].sum() > 2 * missed[256:].sum()


def test_binary_values_and_tests_are_scikit_learns_and_scipys():
    masks = {name: arrays.reshape(len(arrays), -1) for name, arrays in write_discs(8, noise=2).items()}
    rules = [{"min_p_value": 0.05}, {"min": 0, "average": "pooled"}]
    checks = judge({"iou": rules, "dice": rules}, baseline="old").checks
    for (mean, pooled), score in ((checks[:2], jaccard_score), (checks[2:], f1_score)):
        new, old = (list(map(score, masks["truth"], masks[name])) for name in ("new", "old"))
        assert mean.value == pytest.approx(np.mean(new))
        assert mean.p_value == pytest.approx(stats.ttest_rel(new, old).pvalue)
        assert pooled.value == pytest.approx(score(masks["truth"].ravel(), masks["new"].ravel()))


def test_classes_with_an_ignore_label_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.choice([0, 1, 2, 255], (5, 9, 7)).astype(np.uint8)
    truth[0][truth[0] == 2] = 0
    new = np.where(rng.random(truth.shape) < 0.6, truth, rng.choice([0, 1], truth.shape))
    for index in range(5):
        image = Image.fromarray(truth[index])
        image.putpalette(rng.integers(0, 256, 768).tolist())
        save(f"truth/{index}.png", image)
        save(f"new/{index}.npy", new[index][None])
    pairs = [(true[true != 255], found[true != 255]) for true, found in zip(truth, new, strict=True)]
    rules = [{"min": 0}, {"min": 0, "average": "pooled"}, {"min": 0, "class": "car"}]
    mean, pooled, car = judge({"iou": rules}, classes=["road", "sign", "car"]).checks
    assert mean.value == pytest.approx(np.mean([jaccard_score(*pair, average="macro") for pair in pairs]))
    assert pooled.value == pytest.approx(jaccard_score(truth[truth != 255], new[truth != 255], average="macro"))
    cars = [jaccard_score(true == 2, found == 2) for true, found in pairs[1:]]
    assert car.value == pytest.approx(np.mean(cars))
    assert pd.read_csv("gate-report/per-image.csv")["iou:car"].dropna().to_list() == pytest.approx(cars)


def test_the_error_near_boundaries_and_the_features():
    truth, new = disc(10, 10, 6) | disc(34, 25, 8), disc(12, 10, 6)
    save("truth/a.png", truth), save("new/a.png", new)
    near = ndimage.binary_dilation(truth, iterations=3) & ndimage.binary_dilation(1 - truth, iterations=3)
    assert per_image(boundary_width=3)["boundary_error"][0] == pytest.approx((truth != new)[near].mean())
    sample = pd.read_csv("gate-report/samples/worst.csv")
    assert (sample.object_count[0], sample.object_size[0]) == (2, round(truth.sum() / 2))


def test_two_empty_masks_agree_and_one_empty_mask_does_not():
    full, empty = disc(20, 20, 5), disc(0, 0, 0)
    for name, (truth, new) in {"a": (empty, empty), "b": (empty, full), "c": (full, empty)}.items():
        save(f"truth/{name}.png", truth), save(f"new/{name}.png", new)
    assert per_image()["iou"].to_list() == [1, 0, 0]


@pytest.mark.parametrize(
    ("suffix", "encode"),
    [
        (".png", lambda mask: mask),
        (".png", lambda mask: mask > 0),
        (".png", lambda mask: mask.astype(np.uint16) * 65535),
        (".png", lambda mask: np.dstack([mask * 255] * 3)),
        (".png", lambda mask: np.dstack([mask * 0] * 3 + [mask * 255])),
        (".png", lambda mask: Image.fromarray(mask * 255).quantize(2)),
        (".npy", lambda mask: mask[..., None] > 0),
        (".npy", lambda mask: 0.2 + mask.astype(np.float16) / 2),
        (".npz", lambda mask: mask * 255.0),
    ],
)
@pytest.mark.parametrize("folder", ["truth", "new"])
def test_every_encoding_of_a_binary_mask_gives_the_same_value(folder, suffix, encode):
    masks = {"truth": disc(20, 20, 9), "new": disc(23, 20, 8)}
    for name, mask in masks.items():
        save(f"{name}/a{suffix}", encode(mask)) if name == folder else save(f"{name}/a.png", mask * 255)
    assert per_image()["iou"][0] == pytest.approx(jaccard_score(masks["truth"].ravel(), masks["new"].ravel()))


def test_colours_are_classes():
    colours = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
    save("truth/a.png", colours[[[0, 1, 1, 2]]]), save("new/a.png", colours[[[0, 1, 2, 2]]])
    assert per_image()[["iou:0", "iou:#800000", "iou:#008000"]].to_numpy().tolist() == [[1, 0.5, 0.5]]


def test_thresholds_and_rescaling():
    save("truth/a.png", np.array([[0, 3, 128, 129, *[255] * 6]], np.uint8))
    save("new/a.png", np.array([[20, 20, 20, 90, *[100] * 5, 130]], np.uint8))
    assert per_image()["iou"][0] == pytest.approx(1 / 7)
    assert per_image(threshold=0.38)["iou"][0] == pytest.approx(6 / 7)
    assert per_image(rescale=True)["iou"][0] == 1
    assert per_image(rescale=True, target_threshold=127)["iou"][0] == 7 / 8


def test_levels_of_grey_are_classes_unless_the_model_gives_shades():
    truth = np.repeat(np.array([[0, 85, 170, 255]], np.uint8), 64, axis=1)
    save("truth/a.png", truth), save("new/a.png", np.roll(truth, 32))
    assert per_image()["iou"][0] == pytest.approx(1 / 3)
    save("new/a.png", np.arange(256, dtype=np.uint8)[None])
    assert per_image()["iou"][0] == 1


def test_a_class_in_a_single_image_decides_how_all_are_read():
    for index in range(70):
        save(f"truth/{index:02}.png", np.array([[0, 1, 2 if index == 1 else 1]], np.uint8))
        save(f"new/{index:02}.png", np.array([[0, 0, 1]], np.uint8))
    assert per_image()["iou"][:2].to_list() == pytest.approx([1 / 2, 1 / 6])


def test_a_manifest_names_files_relative_to_itself_and_adds_features(command):
    masks = write_discs(12)
    expected = per_image(baseline="old")["baseline_iou"].to_list()
    names = [f"{index:03}" for index in range(12)]
    paths = {
        role: [f"../{f}/{n}.png" for n in names]
        for role, f in (("mask", "truth"), ("prediction", "new"), ("baseline", "old"))
    }
    Path("lists").mkdir()
    pd.DataFrame(paths | {"camera": list("ab" * 6)})[::-1].to_csv("lists/manifest.csv", index=False)
    pd.DataFrame({"id": names, "camera": list("ab" * 6)}).to_csv("cameras.csv", index=False)
    np.save("old.npy", masks["old"])
    for arguments in (
        ["lists/manifest.csv", *FOLDERS[:2]],
        ["cameras.csv", *FOLDERS],
        ["cameras.csv", *FOLDERS[:6], "--baseline-from", "old.npy"],
    ):
        assert command("check", *arguments, "--no-report", "--no-mlflow").code == 0
        assert pd.read_csv("gate-report/per-image.csv")["baseline_iou"].to_list() == expected
        assert "camera" in pd.read_csv("gate-report/samples/worst.csv")


def test_segments_may_use_derived_features():
    masks = write_discs(12)
    small = masks["truth"].sum(axis=(1, 2)) < 220
    segment = {"where": {"object_size": {"below": 220}}, "checks": {"dice": {"average": "pooled", "min": 0}}}
    policy = {"task": "segmentation", "checks": {}, "segments": [segment]}
    (found,) = gate.check(target="truth", prediction="new", policy=policy, mlflow=False, out=None).checks
    assert found.value == pytest.approx(f1_score(masks["truth"][small].ravel(), masks["new"][small].ravel()))


def test_without_a_baseline_a_model_that_finds_nothing_is_blocked():
    for index in range(10):
        save(f"truth/{index}.png", disc(20, 20, 5 * (index == 0))), save(f"new/{index}.png", disc(0, 0, 0))
    assert judge(None).verdict == "fail"


def write_png(path, rows, bits, colour_type, width=None):
    """Pillow writes neither colour of 16 bits nor grey of 2."""
    header = struct.pack(">IIBBBBB", width or rows.shape[1], len(rows), bits, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def test_grey_of_two_bits_keeps_its_labels():
    save("truth/a.png", np.array([[0, 1, 2, 3]], np.uint8)), save("new/a.png", np.array([[0, 1, 2, 3]], np.uint8))
    write_png("truth/a.png", np.array([[0b00_01_10_11]], np.uint8), 2, 0, width=4)
    assert per_image()["iou"][0] == 1


def stripes(*levels):
    return np.repeat(np.array([levels] * 4, np.uint8), 8, axis=1)


@pytest.mark.parametrize(
    ("truth", "baseline", "message"),
    [
        (stripes(0, 0, 0, 0), stripes(0, 0, 0, 0), "only background"),
        (stripes(0, 0, 1, 1), stripes(1, 1, 0, 0), "no more than by chance"),
        (stripes(0, 0, 1, 1), stripes(0, 0, 0, 0), "no more than by chance"),
        (stripes(0, 0, 1, 2), stripes(0, 0, 127, 254), "no more than by chance"),
        (stripes(0, 1, 2, 3), stripes(0, 1, 1, 1), "only the truth uses"),
        (stripes(0, 1, 255, 255), stripes(0, 1, 1, 255), "ignore: 255"),
    ],
)
def test_masks_that_would_let_any_model_pass_are_refused(truth, baseline, message):
    save("truth/a.png", truth), save("new/a.png", baseline), save("old/a.png", baseline)
    with pytest.raises(GateError, match=message):
        judge(None, baseline="old")


def test_255_is_a_class_if_the_baseline_predicts_it():
    save("truth/a.png", stripes(0, 1, 2, 255, 255)), save("new/a.png", stripes(0, 1, 2, 0, 0))
    save("old/a.png", stripes(0, 1, 2, 0, 255))
    assert (per_image()["iou"][0], per_image(baseline="old")["iou"][0]) == (1, pytest.approx(7 / 12))


def test_classes_in_levels_of_grey_are_no_smoothed_edges():
    save("truth/a.png", stripes(0, 50, 150, 200, *[255] * 8)), save("new/a.png", stripes(0, 50, 200, 150, *[255] * 8))
    assert per_image()["iou"][0] == pytest.approx(3 / 5)


def test_a_folder_that_may_be_the_baseline_is_not_passed_over(command):
    for folder in ("masks", "prediction", "last_week"):
        for radius in range(5, 15):
            save(f"data/{folder}/{radius}.png", disc(20, 20, radius))
    arguments = "check", "data", "--task", "segmentation", "--no-mlflow", "--no-report"
    assert "also holds last_week" in command(*arguments).err
    assert command(*arguments, "--baseline", "last_week").code == 0
    Path("data/list.csv").write_text("mask,prediction,earlier\nmasks/5.png,prediction/5.png,last_week/5.png\n")
    assert "Is 'earlier' the baseline" in command("check", "data/list.csv", *arguments[2:]).err


def test_reruns_are_further_folders():
    np.save("again.npy", write_discs(4)["new"])
    policy = {"task": "segmentation", "checks": ANY, "columns": {"reruns": ["again.npy"]}}
    roles = {"target": "truth", "prediction": "new", "baseline": "old"}
    gate.check(pd.DataFrame({"id": [f"{i:03}" for i in range(4)]}), policy=policy, **roles, mlflow=False, report=False)
    found = pd.read_csv("gate-report/per-image.csv")
    assert found["rerun 1_iou"].to_list() == found["iou"].to_list() != found["baseline_iou"].to_list()


def huge_png(path, side):
    content = bytearray(Path(path).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    Path(path).write_bytes(content)


def as_array(array):
    return lambda path: (Path(path).unlink(), np.save(path.replace(".png", ".npy"), array))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: save(path, np.zeros((48, 40), np.uint8)), "File 2 of new has the shape 48 by 40"),
        (lambda path: Path(path).unlink(), "new lacks 1 file of 3"),
        (lambda path: Path(path.replace("new", "truth")).unlink(), "truth lacks 1 file of 3"),
        (lambda path: Path(path).write_text("no picture"), "File 2 of new cannot be read"),
        (lambda path: Path(path).write_bytes(Path(path).read_bytes()[:60]), "File 2 of new cannot be read"),
        (lambda path: huge_png(path, 11_000), "File 2 of new has more than the limit of 100,000,000"),
        (lambda path: huge_png(path, 90_000), "File 2 of new has more than the limit of 100,000,000"),
        (lambda path: save(path.replace(".png", ".npy"), np.zeros((40, 48))), "differ only in their suffix"),
        (lambda path: write_png(path, np.ones((40, 48, 3), ">u2"), 16, 2), "several channels of 16 bits"),
        (as_array(np.zeros((3, 40, 48))), "File 2 of new has the shape (3, 40, 48)"),
        (as_array(np.full((40, 48), np.nan)), "File 2 of new holds NaN"),
        (as_array(np.full((40, 48), -2.5)), "File 2 of new holds fractions outside 0 to 1"),
        (as_array(np.array([{}])), "File 2 of new cannot be read"),
    ],
)
def test_a_bad_file_is_named(command, damage, message):
    write_discs(3)
    damage("new/001.png")
    outcome = command("check", *FOLDERS, "--no-mlflow")
    assert outcome.code == 2
    assert message in outcome.err
    assert "001" in outcome.result["private"][0]
    assert "001" not in outcome.text


def test_fractions_are_no_classes():
    save("truth/a.png", np.array([[0, 1, 2]], np.uint8)), save("new/a.npy", np.array([[0, 0.5, 1]]))
    with pytest.raises(GateError, match="File 1 of new holds fractions"):
        judge()
