import numpy as np
from tiny_models import identity_model


def test_devices(trefoil):
    trefoil.hide_opencl()
    backends = trefoil.report("devices")["backends"]
    assert [(each["backend"], each["available"]) for each in backends] == [
        ("reference", True),
        ("cpu", True),
        ("opencl", False),
    ]


def test_check_reports_refusals_too(trefoil):
    report = trefoil.report("check", identity_model([2], names=("a", "b", "c"), custom={1: "Odd"}), status=1)
    assert [node["ok"] for node in report["nodes"]] == [True, False]
    assert report["ready"] == []


def test_run_gives_every_value_and_keeps_names_as_text(trefoil):
    np.save("x.npy", np.float32([0.5, np.nan, -2]))
    name = 'a"\\\n\x1b[0m'
    report = trefoil.report("run", identity_model([3], names=("in", name)), "--input", "x.npy")
    assert report == {"outputs": [{"name": name, "type": "F32", "shape": [3], "values": [0.5, None, -2]}]}
