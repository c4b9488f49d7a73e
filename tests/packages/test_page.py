"""The page of `trefoil bench --html`, as Chromium draws it."""

from collections import Counter
from html.parser import HTMLParser

from paths import INT8_MODEL
from tiny_models import identity_model
from users import call

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!--<script>&amp;{{report}}"


class Page(HTMLParser):
    def __init__(self, trefoil, *arguments):
        super().__init__()
        self.report = trefoil.report("bench", *arguments, "--runs", "2", "--html", "page.html")
        self.tags, self.open_tag, self.texts = Counter(), None, []
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking", "--disable-gpu"]
        address = (trefoil.folder / "page.html").as_uri()
        self.feed(call(*browser, f"--user-data-dir={trefoil.folder}/profile", "--dump-dom", address, timeout=300))

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.open_tag = tag
        assert not [value for name, value in attrs if name in ("src", "href") or "NaN" in (value or "")]

    def handle_data(self, data):
        self.texts.append((self.open_tag, data))

    def text_of(self, tag):
        return [text for owner, text in self.texts if owner == tag]


def test_a_model_begins_with_its_totals(trefoil):
    page = Page(trefoil, INT8_MODEL, "--backend", "cpu")
    assert page.text_of("h2") == [
        "Time by operator",
        "Slowest layers",
        "Layer times",
        "Roofline",
        "Backends",
        "Memory plan",
    ]
    charted = ("operators", "slowest_nodes", "nodes", "backends", "arena")
    assert page.tags["rect"] == sum(len(page.report[name]) for name in charted)
    assert page.tags["circle"] == sum(node["macs"] > 0 for node in page.report["nodes"]) > 0


def test_a_device_has_charts_for_each_backend(trefoil):
    page = Page(trefoil, "--backend", "cpu", "--threads", "1", "--only", "conv1x1", "--seconds", "3000")
    assert page.text_of("h2") == ["Hardware peaks", "Kernel peaks", "Layer times on cpu x1", "Roofline of cpu x1"]
    assert page.tags["rect"] == page.tags["circle"] == len(page.report["layers"]) > 0


def test_a_hostile_name_stays_text(trefoil):
    page = Page(trefoil, identity_model([2], names=["in", HOSTILE]), "--backend", "cpu")
    assert HOSTILE in page.text_of("td")
    assert (page.tags["img"], page.tags["script"]) == (0, 2)
    assert page.text_of("title")[0].strip() == "Trefoil: model.tflite"
