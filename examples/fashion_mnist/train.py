"""Trains the demo model, and writes its float and int8 .tflite files and the sample images beside this script.

Needs requirements.txt from this folder and Debian's dataset-fashion-mnist. Takes a few minutes on one core.
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

HERE = Path(__file__).parent
SIDE = 28
LABELS = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]
SAMPLE_LABELS = ["Trouser", "Pullover", "Sneaker", "Bag", "Ankle boot"]
EPOCHS = 6
BATCH = 64
CALIBRATION_IMAGES = 500

Bytes = NDArray[np.uint8]


def read_split(folder: Path, split: str) -> tuple[Bytes, Bytes]:
    """Returns the images, as NHWC, and their classes."""

    def read_idx(name: str, header_bytes: int) -> Bytes:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_bytes)

    images = read_idx(f"{split}-images-idx3-ubyte.gz", 16).reshape(-1, SIDE, SIDE, 1)
    return images, read_idx(f"{split}-labels-idx1-ubyte.gz", 8)


def to_unit_range(images: Bytes) -> NDArray[np.float32]:
    return images.astype(np.float32) / np.float32(255)


def build_network() -> keras.Model:
    layers = keras.layers

    def convolve(x: keras.KerasTensor, channels: int, size: int, stride: int = 1) -> keras.KerasTensor:
        return layers.Conv2D(channels, size, stride, padding="same")(x)

    def prelu(x: keras.KerasTensor) -> keras.KerasTensor:
        return layers.PReLU(keras.initializers.Constant(0.1), shared_axes=[1, 2])(x)

    image = keras.Input((SIDE, SIDE, 1), name="image")
    stem = prelu(convolve(image, 16, 5, stride=2))
    residual = prelu(layers.Add()([stem, convolve(stem, 16, 3)]))
    learnt = prelu(convolve(residual, 32, 3, stride=2))
    joined = layers.Concatenate()([learnt, layers.MaxPooling2D()(residual)])
    features = prelu(convolve(joined, 32, 3, stride=2))
    classes = layers.Dense(len(LABELS), activation="softmax")(layers.Flatten()(features))
    return keras.Model(image, classes)


def train(network: keras.Model, images: Bytes, classes: Bytes) -> None:
    schedule = keras.optimizers.schedules.CosineDecay(4e-3, EPOCHS * len(images) // BATCH)
    network.compile(keras.optimizers.Adam(schedule), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(to_unit_range(images), classes, BATCH, EPOCHS, verbose=2)


def convert_to_float(network: keras.Model) -> bytes:
    return bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())


def convert_to_int8(network: keras.Model, images: Bytes) -> bytes:
    def calibration() -> Iterator[list[NDArray[np.float32]]]:
        for image in to_unit_range(images[:CALIBRATION_IMAGES]):
            yield [image[np.newaxis]]

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = calibration
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def accuracy(model: bytes, images: Bytes, classes: Bytes) -> float:
    """Measured with TFLite's reference kernels, whose integer arithmetic is Trefoil's."""
    reference = tf.lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=reference)
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    values = to_unit_range(images)
    if source["dtype"] == np.int8:
        scale, zero_point = source["quantization"]
        values = np.round(values / scale + zero_point)
    interpreter.resize_tensor_input(source["index"], images.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], values.astype(source["dtype"]))
    interpreter.invoke()
    return float(np.mean(interpreter.get_tensor(result["index"]).argmax(axis=1) == classes))


def write_samples(images: Bytes, classes: Bytes) -> None:
    """The first test image of each class in SAMPLE_LABELS, whatever the model makes of it."""
    (HERE / "images").mkdir(exist_ok=True)
    for label in SAMPLE_LABELS:
        first = images[classes == LABELS.index(label)][0]
        Image.fromarray(first[:, :, 0]).save(HERE / "images" / f"{label.lower().replace(' ', '_')}.png")
    Image.open(HERE / "images/sneaker.png").save(HERE / "sneaker.pgm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    dataset = parser.parse_args().dataset

    # One thread and one seed make the run repeatable.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    keras.utils.set_random_seed(1)

    train_images, train_classes = read_split(dataset, "train")
    test_images, test_classes = read_split(dataset, "t10k")
    network = build_network()
    train(network, train_images, train_classes)

    models = {
        "fashion_f32.tflite": convert_to_float(network),
        "fashion_int8.tflite": convert_to_int8(network, train_images),
    }
    for name, model in models.items():
        (HERE / name).write_bytes(model)
        print(f"{name}: {len(model)} bytes, test accuracy {accuracy(model, test_images, test_classes):.2%}")
    (HERE / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    write_samples(test_images, test_classes)


if __name__ == "__main__":
    main()
