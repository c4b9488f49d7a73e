from pathlib import Path

import numpy as np
import pytest
from tiny_models import identity_model


def classify(trefoil, labels, scores, **model):
    Path("labels.txt").write_bytes(labels)
    np.save("x.npy", scores)
    path = identity_model(scores.shape, scores.dtype.name, **model)
    return trefoil("run", path, "--input", "x.npy", "--labels", "labels.txt").stdout


@pytest.mark.parametrize(
    "labels",
    [
        b"cat\nbig dog\n",
        b"cat\nbig dog",
        b"cat\r\nbig dog\r\n",
        b"cat\rbig dog\r",
        b"\xef\xbb\xbfcat\nbig dog\n",
        b"cat \nbig\tdog\n\n\r\n",
        b"0 cat\n1 big dog\n",
        b"\xef\xbb\xbf0:cat\r\n1:big dog\r\n",
        b" 0\tcat\n 1\tbig dog\n",
        b"0,cat\n1,big dog",
        b"1. cat\n2. big dog\n",
    ],
)
def test_label_files_as_editors_save_them(trefoil, labels):
    assert classify(trefoil, labels, np.float32([[0.25, 0.75]])) == "0.7500  1  big dog\n0.2500  0  cat\n"


@pytest.mark.parametrize(
    ("labels", "best"),
    [(b"0 a\n2 c\n", "c"), (b"1 euro\n2 euro\n5 euro", "5 euro"), (b"0\n1\n2", "2"), (b"0.5\n1.5\n2.5", "2.5")],
)
def test_numbers_are_indices_only_where_they_count_the_classes(trefoil, labels, best):
    assert classify(trefoil, labels, np.float32([[0, 0, 1]])).startswith(f"1.0000  2  {best}\n")


def test_the_best_five_come_first_and_nan_last(trefoil):
    text = classify(trefoil, b"a\nb\n\nd\ne\nf\ng", np.float32([np.nan, 1, 0, 3, 3, 2, 5]))
    assert [line.split()[2] for line in text.splitlines()] == ["g", "d", "e", "f", "b"]


def test_each_item_of_a_batch_has_real_scores(trefoil):
    text = classify(trefoil, b"a\nb", np.int8([[0, -128], [-64, 64]]), quantization=(1 / 256, -128))
    assert text == "0.5000  0  a\n0.0000  1  b\n\n0.7500  1  b\n0.2500  0  a\n"


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(b"a\nb\n", "2 labels for [1, 3]"), (b"", "0 labels"), ("a\nb\nc\n".encode("utf-16"), "UTF-8")],
)
def test_labels_that_would_misname_classes_are_refused(trefoil, labels, cause):
    Path("labels.txt").write_bytes(labels)
    np.save("x.npy", np.float32([[1, 2, 3]]))
    assert cause in trefoil.refusal(identity_model([1, 3]), "--input", "x.npy", "--labels", "labels.txt")
