"""Keras networks with seeded weights, through TensorFlow's converter, against its interpreter."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import applications, layers

SIDE = 96
SHAPE = (SIDE, SIDE, 3)


def efficientnet_lite():
    """B0 without squeeze-and-excite, and with ReLU6."""

    def normalized(x, rectifies=True):
        x = layers.BatchNormalization()(x)
        return layers.ReLU(6)(x) if rectifies else x

    image = keras.Input(SHAPE)
    x = normalized(layers.Conv2D(32, 3, 2, "same")(image))
    stages = [
        (16, 3, 1, 1),
        (24, 3, 2, 2),
        (40, 5, 2, 2),
        (80, 3, 2, 3),
        (112, 5, 1, 3),
        (192, 5, 2, 4),
        (320, 3, 1, 1),
    ]
    for channels, window, stride, repeats in stages:
        for repeat in range(repeats):
            y = x if channels == 16 else normalized(layers.Conv2D(6 * x.shape[-1], 1)(x))
            y = normalized(layers.DepthwiseConv2D(window, 1 if repeat else stride, "same")(y))
            y = normalized(layers.Conv2D(channels, 1)(y), rectifies=False)
            x = x + y if repeat else y
    x = layers.GlobalAveragePooling2D()(normalized(layers.Conv2D(1280, 1)(x)))
    return keras.Model(image, layers.Dense(1000)(x))


def vision_transformer():
    image = keras.Input(SHAPE)
    x = layers.Reshape((-1, 64))(layers.Conv2D(64, 16, 16)(image))
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, 16)(y, y)
        x = x + layers.Dense(64)(layers.Dense(128, "gelu")(layers.LayerNormalization()(x)))
    return keras.Model(image, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


def u_net():
    image = keras.Input(SHAPE)
    skip = layers.Conv2D(8, 3, padding="same", dilation_rate=2, activation="leaky_relu")(image)
    x = layers.SeparableConv2D(16, 3, padding="same", activation="swish")(layers.MaxPool2D()(skip))
    x = layers.Concatenate()([layers.UpSampling2D()(x), skip, layers.Conv2DTranspose(4, 3, 2, "same")(x)])
    return keras.Model(image, layers.GlobalMaxPool2D()(layers.GroupNormalization(4)(x)))


def application(network):
    return lambda: network(weights=None, input_shape=SHAPE, classifier_activation=None)


NETWORKS = {
    "mobilenet_v3": application(applications.MobileNetV3Small),
    "efficientnet_lite": efficientnet_lite,
    "resnet50": application(applications.ResNet50),
    "vision_transformer": vision_transformer,
    "u_net": u_net,
}


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_converted_network_matches_the_interpreter(trefoil, name, quantized):
    keras.utils.set_random_seed(1)
    model = NETWORKS[name]()
    images = np.random.default_rng(1).uniform(0, 1, (8, *SHAPE)).astype(np.float32)
    # Statistics of real activations keep the signal from dying out.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
    model(images, training=True)

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if quantized:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image[None]] for image in images)
    (trefoil.folder / "model.tflite").write_bytes(converter.convert())
    np.save("image.npy", images[:1])

    def interpreted(kernels):
        interpreter = tf.lite.Interpreter("model.tflite", experimental_op_resolver_type=kernels)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], images[:1])
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    kernels = tf.lite.experimental.OpResolverType
    # The reference kernels lack the int8 TILE that up-sampling becomes.
    wanted = interpreted(kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES if name == "u_net" else kernels.BUILTIN_REF)
    # A step's difference in an inexact layer grows on its way, as it does between the interpreter's own kernels.
    spread = np.abs(interpreted(kernels.BUILTIN) - wanted).max()
    tolerance = 2 * spread + np.ptp(wanted) * (1 / 127 if quantized else 1e-4)
    assert tolerance < np.ptp(wanted) / 2
    results = [
        trefoil.outputs("model.tflite", "--input", "image.npy", "--backend", each)[0] for each in ["cpu", "opencl"]
    ]
    for got in results:
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)
    if quantized and name in ("mobilenet_v3", "efficientnet_lite", "resnet50"):
        np.testing.assert_array_equal(*results)
