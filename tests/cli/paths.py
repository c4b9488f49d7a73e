from pathlib import Path

ROOT = Path(__file__).parents[2]
FASHION = ROOT / "examples/fashion_mnist"
FLOAT_MODEL = FASHION / "fashion_f32.tflite"
INT8_MODEL = FASHION / "fashion_int8.tflite"
LABELS = FASHION / "labels.txt"
IMAGES = sorted((FASHION / "images").glob("*.png"))
SNEAKER = FASHION / "images/sneaker.png"
RELEASES = sorted(path.parent for path in ROOT.glob("tests/compatibility/*/SHA256SUMS"))
