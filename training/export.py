"""Writes the network as ONNX, and reads the weights back from such a file."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch.nn.utils import fuse_conv_bn_eval

from napari_nodepredict.nuclei.network.runtime import INPUT, METADATA, OUTPUTS
from training.model import Layer, Network


def folded(network: Network) -> Network:
    """The same function, with each batch normalisation folded into its convolution."""
    result = Network(folded=True).eval()
    weights = network.eval().state_dict()
    for name, layer in network.named_modules():
        if isinstance(layer, Layer) and isinstance(layer.norm, torch.nn.BatchNorm2d):
            fused = fuse_conv_bn_eval(layer.conv, layer.norm)
            weights |= {f"{name}.conv.weight": fused.weight, f"{name}.conv.bias": fused.bias}
    result.load_state_dict({name: weights[name] for name in result.state_dict()})
    return result


def to_onnx(network: Network) -> bytes:
    buffer = io.BytesIO()
    axes = {INPUT: {1: "rows", 2: "columns"}}
    axes |= {name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in OUTPUTS}
    with warnings.catch_warnings(category=DeprecationWarning, action="ignore"):
        torch.onnx.export(
            folded(network),
            (torch.zeros((1, 64, 64, 3), dtype=torch.uint8),),
            buffer,
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,  # keeps the names of the weights, by which they are read back
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, METADATA)
    return model.SerializeToString()


def from_onnx(path: Path) -> Network:
    network = Network(folded=True)
    stored = {w.name: numpy_helper.to_array(w) for w in onnx.load(path).graph.initializer}
    network.load_state_dict({name: torch.tensor(stored[name]) for name in network.state_dict()})
    return network
