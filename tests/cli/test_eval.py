from pathlib import Path

import numpy as np
import pytest
from tiny_models import identity_model

# The model passes these through. The second is a tie, which the lower class wins.
SCORES = np.float32([[3, 2, 1], [1, 1, 0], [0, 5, 1], [2, 1, 0], [0, np.nan, 1]])
CLASSES = np.array([0, 1, 1, 2, 2])
CONFUSION = [[1, 0, 0], [1, 1, 0], [1, 0, 1]]


def fill_folders(names):
    for i, (row, number) in enumerate(zip(SCORES, CLASSES, strict=True)):
        Path("data", names[number]).mkdir(parents=True, exist_ok=True)
        np.save(f"data/{names[number]}/{i}.npy", row)


def refusal(trefoil, *options):
    return trefoil("eval", identity_model([1, 3]), *options, status=1).stderr


@pytest.mark.parametrize("classes", [CLASSES, CLASSES.astype(">f8")[:, None], np.asfortranarray(np.eye(3)[CLASSES])])
def test_a_batch_with_its_classes(trefoil, classes):
    np.save("x.npy", SCORES)
    np.save("y.npy", classes)
    report = trefoil.report("eval", identity_model([1, 3]), "--data", "x.npy", "--labels", "y.npy", "--top-k", "2")
    assert report == {"samples": 5, "top_1": 0.6, "k": 2, "top_k": 0.8, "classes": [""] * 3, "confusion": CONFUSION}


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["ant", "bee", "cow"], None),
        (["0", "01", "2_last"], None),
        (["t_shirt_top", "Bag", "tench"], "0 T-shirt/top\r\n1 bag\r\n2 tench, Tinca tinca\r\n"),
    ],
)
def test_a_folder_for_each_class(trefoil, folders, labels):
    fill_folders(folders)
    Path("data/.cache").mkdir()
    Path("data/labels.txt").write_text(labels or "")
    np.save("data/loose.npy", SCORES[0])
    options = ["--labels", "data/labels.txt"] if labels else []
    assert trefoil.report("eval", identity_model([1, 3]), "--data", "data/", *options)["confusion"] == CONFUSION


def test_the_text_has_accuracy_and_the_matrix(trefoil):
    fill_folders(["ant", "bee", "cow"])
    lines = trefoil("eval", identity_model([1, 3]), "--data", "data").stdout.splitlines()
    assert lines[0].split() == ["top-1", "60.00%", "3", "of", "5"]
    assert lines[-1].split() == ["1", "0", "1", "2", "cow"]


def test_floats_are_quantised_for_an_integer_model(trefoil):
    np.save("x.npy", SCORES[:4] / 100)
    np.save("y.npy", CLASSES[:4])
    model = identity_model([1, 3], "int8", (0.01, -100))
    assert trefoil.report("eval", model, "--data", "x.npy", "--labels", "y.npy")["top_1"] == 0.5


def test_classes_that_do_not_fit_are_refused(trefoil):
    np.save("x.npy", SCORES)
    assert "no classes" in refusal(trefoil, "--data", "x.npy")
    for classes, cause in [(CLASSES[:4], "holds [4] for 5 samples"), (CLASSES + 1, "sample 3 has 3")]:
        np.save("y.npy", classes)
        assert cause in refusal(trefoil, "--data", "x.npy", "--labels", "y.npy")

    fill_folders(["ant", "bee", "bee"])
    Path("data/cow").mkdir()
    message = refusal(trefoil, "--data", "data")
    assert "'data/cow' is empty" in message
    assert "2 have samples, and the model has 3" in message
    Path("names.txt").write_text("ant\nwasp\ncow")
    assert "'bee'" in refusal(trefoil, "--data", "data", "--labels", "names.txt")
