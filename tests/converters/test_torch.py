"""PyTorch networks with seeded weights, through both of its ONNX exporters, against PyTorch itself."""

import numpy as np
import pytest
import timm
import torch

NETWORKS = {
    "mobilenetv3_small_100": {},
    "efficientnet_lite0": {},
    "resnet50": {},
    "vit_tiny_patch16_224": {"img_size": 96, "depth": 3},
    "convnext_atto": {},
    "mobilevit_xxs": {},
}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", NETWORKS)
def test_the_exported_network_matches_pytorch(trefoil, name, dynamo):
    torch.manual_seed(1)
    model = timm.create_model(name, **NETWORKS[name])
    images = torch.rand(8, 3, 96, 96)
    # Statistics of real activations keep the signal from dying out.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.uniform_(layer.weight, 0.2, 1)
    with torch.no_grad():
        model.train()(images)
        wanted = model.eval()(images[:1]).numpy()
    torch.onnx.export(model, (images[:1],), "model.onnx", dynamo=dynamo)
    np.save("image.npy", images[:1].numpy())
    for backend in ["cpu", "opencl"]:
        [got] = trefoil.outputs("model.onnx", "--input", "image.npy", "--backend", backend)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * np.ptp(wanted))
