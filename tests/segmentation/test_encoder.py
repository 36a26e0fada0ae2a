import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from skimage import data

from segmentation.encoder import Encoder, Encoders, ModelUnavailable, Tokens, token_grid
from segmentation.graph import build_graph
from segmentation.weights import fetch_weights
from tests.segmentation.models import ENCODERS, MODEL

PIXELS = data.chelsea()[40:264, 60:396]  # Exactly 16 by 24 patches, so nothing is resampled.


def cubic(samples, n):
    """PyTorch's bicubic interpolation along the first axis, one output at a time."""
    result = np.zeros((n, *samples.shape[1:]), np.float32)
    for i in range(n):
        centre = (i + 0.5) * len(samples) / n - 0.5
        for j in range(-2, len(samples) + 2):
            x, a = abs(j - centre), -0.75
            if x < 2:
                share = (a + 2) * x**3 - (a + 3) * x**2 + 1 if x <= 1 else a * (x**3 - 5 * x**2 + 8 * x - 4)
                result[i] += share * samples[min(max(j, 0), len(samples) - 1)]
    return result


def plain_forward_pass(w, pixels):
    """The encoder's three layers, straight from the paper's description."""

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def standardise(x):
        return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)

    def norm(x, name):
        return standardise(x) * w[f"{name}.weight"] + w[f"{name}.bias"]

    image = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)
    kernel, bias = (w[f"embeddings.patch_embeddings.projection.{name}"] for name in ("weight", "bias"))
    x = np.einsum("ryqxc,dcyx->rqd", image.reshape(16, 14, 24, 14, 3), kernel, optimize=True) + bias
    positions = w["embeddings.position_embeddings"][0]
    x += cubic(cubic(positions[1:].reshape(37, 37, -1), 16).swapaxes(0, 1), 24).swapaxes(0, 1)
    x = np.vstack([w["embeddings.cls_token"][0] + positions[0], x.reshape(-1, 384)])
    layers = []
    for layer in (f"encoder.layer.{n}" for n in range(12)):
        normed = norm(x, f"{layer}.norm1")
        q, k, v = (
            np.hsplit(linear(normed, f"{layer}.attention.attention.{name}"), 6)
            for name in ("query", "key", "value")
        )
        heads = np.hstack([softmax(q[h] @ k[h].T / 8, axis=1) @ v[h] for h in range(6)])
        x = x + linear(heads, f"{layer}.attention.output.dense") * w[f"{layer}.layer_scale1.lambda1"]
        hidden = linear(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        hidden *= (1 + erf(hidden / 2**0.5)) / 2
        x = x + linear(hidden, f"{layer}.mlp.fc2") * w[f"{layer}.layer_scale2.lambda1"]
        layers.append(x[1:])

    table = positions[1:] - positions[1:].mean(axis=0)
    axes = np.linalg.svd(table - table.mean(axis=1, keepdims=True), full_matrices=False)[2]
    middle = standardise(layers[5]) @ axes[16:].T @ axes[16:]
    grids = (norm(layers[11], "layernorm"), norm(layers[10], "layernorm"), middle)
    return Tokens(*(grid.reshape(16, 24, -1) for grid in grids))


def mean_cosine(a, b):
    return ((a * b).sum(axis=2) / np.linalg.norm(a, axis=2) / np.linalg.norm(b, axis=2)).mean()


@pytest.fixture(scope="module")
def weights_file():
    return fetch_weights(MODEL, None)


@pytest.fixture(scope="module")
def layers(weights_file):
    return plain_forward_pass(load_file(weights_file), PIXELS)


def test_the_float_graph_agrees_with_a_plain_forward_pass(weights_file, layers, tmp_path):
    (tmp_path / "graph.onnx").write_bytes(build_graph(weights_file, quantise=False))
    tokens = Encoder(tmp_path / "graph.onnx", threads=1).encode(PIXELS)
    assert_allclose(tokens.middle, layers.middle, atol=5e-3)
    assert_allclose(tokens.penultimate, layers.penultimate, atol=5e-3)
    assert_allclose(tokens.last, layers.last, atol=5e-3)


def test_the_int8_graph_stays_close_to_it(layers):
    tokens = ENCODERS.get(MODEL).encode(PIXELS)
    assert mean_cosine(tokens.middle, layers.middle) > 0.98
    assert mean_cosine(tokens.last, layers.last) > 0.98


def test_int8_attention_scores_alone_change_almost_nothing(weights_file, layers, tmp_path):
    (tmp_path / "graph.onnx").write_bytes(build_graph(weights_file, quantise=True, keep_float=("",)))
    tokens = Encoder(tmp_path / "graph.onnx", threads=1).encode(PIXELS)
    assert mean_cosine(tokens.last, layers.last) > 0.998


def test_threads_share_one_encoder_built_from_the_model_folder(weights_file, tmp_path):
    (tmp_path / "offline" / MODEL).mkdir(parents=True)
    (tmp_path / "offline" / MODEL / "model.safetensors").symlink_to(weights_file)
    encoders = Encoders(tmp_path / "cache", tmp_path / "offline")
    with ThreadPoolExecutor(3) as pool:
        [encoder] = set(pool.map(encoders.get, [MODEL] * 3))
        for tokens in pool.map(encoder.encode, [PIXELS] * 3):
            assert_array_equal(tokens.last, ENCODERS.get(MODEL).encode(PIXELS).last)


def test_a_cached_graph_needs_no_weights(tmp_path):
    graph = ENCODERS.ensure(MODEL)
    shutil.copy(graph, tmp_path)
    assert Encoders(tmp_path, tmp_path / "absent").ensure(MODEL) == tmp_path / graph.name


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"other weights", "SHA-256")])
def test_missing_or_foreign_weights_name_both_ways_out(content, cause, tmp_path):
    if content:
        (tmp_path / MODEL).mkdir()
        (tmp_path / MODEL / "model.safetensors").write_bytes(content)
    with pytest.raises(ModelUnavailable, match=f"(?s){cause}.*RBIR_MODEL_DIR.*RBIR_PRESETS"):
        Encoders(tmp_path / "cache", tmp_path).get(MODEL)
    assert not list(tmp_path.rglob("*.onnx"))


def test_a_hub_out_of_reach_names_both_ways_out(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(ModelUnavailable, match=r"(?s)RBIR_MODEL_DIR.*RBIR_PRESETS"):
        Encoders(tmp_path).ensure(MODEL)


@settings(derandomize=True)
@given(st.integers(1, 448), st.integers(1, 448))
def test_any_shape_costs_about_the_same(height, width):
    rows, columns = token_grid(height, width)
    assert 150 <= rows * columns <= 400
    assert 0.4 < (columns / rows) / (width / height) < 1 / 0.4


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_is_listed_but_does_not_start_leaves_int8_and_a_warning(
    monkeypatch, tmp_path, caplog, capsys
):
    expected, runtime = ENCODERS.get(MODEL).encode(PIXELS), sys.modules["onnxruntime"]
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime, "preload_dlls", lambda: print("Failed to load libcublas"))
    shutil.copy(ENCODERS.ensure(MODEL), tmp_path)
    assert_array_equal(Encoders(tmp_path).get(MODEL).encode(PIXELS).last, expected.last)
    assert "runs on the CPU: CUDA did not start" in caplog.text
    assert capsys.readouterr().out == ""
