"""Patch tokens from DINOv2, run by ONNX Runtime."""

import logging
import os
import sys
import threading
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image

from segmentation.weights import MODELS, ModelUnavailable, fetch_weights

__all__ = ["Encoder", "Encoders", "ModelUnavailable", "Tokens", "token_grid"]

logger = logging.getLogger(__name__)
PATCH_SIDE = 14
TOKENS_PER_IMAGE = 384
FINE_TOKENS_PER_IMAGE = 4 * TOKENS_PER_IMAGE
_TRAINED_GRID_SIDE = 37
_GRAPH_VERSION = 5  # Bump when the graph changes, so that cached ones are built again.
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@dataclass(frozen=True, eq=False)
class Tokens:
    """One float32 (rows, columns, width) grid per layer. The grid spans the whole image."""

    last: NDArray[np.float32]
    penultimate: NDArray[np.float32]
    middle: NDArray[np.float32]  # Layer 6, less what says where a patch is.


class Encoder:
    """An open model. It may be called from several threads at once."""

    def __init__(self, graph_file: Path, threads: int, gpu: bool = False) -> None:
        runtime = _runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads would otherwise spin, on cores that searches and other workers need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # The runtime's own fallback would go on with the float graph on the CPU, at a fraction of the speed.
        providers = [_CUDA, _CPU] if gpu else [_CPU]
        self._session = runtime.InferenceSession(graph_file, options, providers, enable_fallback=False)
        self.on_gpu = _CUDA in self._session.get_providers()

    def encode(self, pixels: NDArray[np.uint8], n_tokens: int = TOKENS_PER_IMAGE) -> Tokens:
        """The tokens of one uint8 (H, W, 3) image. Never a batch: int8 scales would depend on its mates."""
        rows, columns = token_grid(pixels.shape[0], pixels.shape[1], n_tokens)
        size = (columns * PATCH_SIDE, rows * PATCH_SIDE)
        resized = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC))
        patches = resized.reshape(rows, PATCH_SIDE, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        inputs = {"patches": patches, "row_mix": _bicubic_mix(rows), "column_mix": _bicubic_mix(columns)}
        try:
            layers = self._session.run(["last", "penultimate", "middle"], inputs)
        except Exception as error:  # The runtime's errors share no base class.
            if self.on_gpu:  # As when other processes have taken its memory. The photo is not at fault.
                raise ModelUnavailable(f"The GPU failed: {error}") from error
            raise
        return Tokens(*(layer[0, 1:].reshape(rows, columns, -1) for layer in layers))


class Encoders:
    """Opens each model when it is first needed, once. Safe to share between threads.

    Graphs are built once and kept in `cache_dir`. Weights come from the Hugging Face hub or, on an
    offline machine, from `model_dir`, which has a folder for each model with the hub's file in it:
    ``model_dir/dinov2-small/model.safetensors``.
    """

    def __init__(self, cache_dir: Path, model_dir: Path | None = None, threads: int = 1) -> None:
        self._cache_dir = cache_dir
        self._model_dir = model_dir
        self._threads = threads
        self._open: dict[str, Encoder] = {}
        self._lock = threading.Lock()

    def ensure(self, model_name: str) -> Path:
        """The model's graph file for the CPU, built now if it is not cached. Raises ModelUnavailable."""
        return self._graph_file(model_name, quantise=True)

    def _graph_file(self, model_name: str, quantise: bool) -> Path:
        model = MODELS[model_name]
        precision = "int8" if quantise else "float"
        path = self._cache_dir / f"{model_name}-{model.sha256[:12]}-{precision}-v{_GRAPH_VERSION}.onnx"
        if path.exists():
            return path
        self._cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():  # Another process may have built it while this one waited.
                from segmentation.graph import build_graph

                weights_file = fetch_weights(model_name, self._model_dir)
                graph = build_graph(weights_file, quantise=quantise, keep_float=model.keep_float)
                _write_atomically(path, graph)
        return path

    def get(self, model_name: str) -> Encoder:
        with self._lock:
            if model_name not in self._open:
                encoder = self._open_on_gpu(model_name) or Encoder(self.ensure(model_name), self._threads)
                logger.info("%s runs on the %s.", model_name, "GPU" if encoder.on_gpu else "CPU")
                self._open[model_name] = encoder
            return self._open[model_name]

    def _open_on_gpu(self, model_name: str) -> Encoder | None:
        """Only here is CUDA started, since it does not survive a fork."""
        runtime = _runtime()
        if _CUDA not in runtime.get_available_providers():  # It is listed even where it cannot start.
            return None
        with redirect_stdout(sys.stderr):  # It prints what it misses, and our output may be JSON.
            runtime.preload_dlls()
        try:
            encoder = Encoder(self._graph_file(model_name, quantise=False), self._threads, gpu=True)
            if encoder.on_gpu:
                encoder.encode(np.zeros((PATCH_SIDE, PATCH_SIDE, 3), np.uint8))  # Kernels load on first use.
                return encoder
            cause = "CUDA did not start"
        except Exception as error:
            cause = str(error)
        logger.warning("onnxruntime-gpu is installed, but %s runs on the CPU: %s", model_name, cause)
        return None


def token_grid(height: int, width: int, n_tokens: int = TOKENS_PER_IMAGE) -> tuple[int, int]:
    """Rows and columns of patches: about the same number for any image, at its own aspect ratio."""
    short, long = sorted((height, width))
    across = max(1, round((n_tokens * short / long) ** 0.5))
    along = max(across, min(round(n_tokens / across), round(across * long / short) + 1))
    return (across, along) if height <= width else (along, across)


def _bicubic_mix(n: int) -> NDArray[np.float32]:
    """The (n, 37) matrix that resamples the trained positions as training did: Keys's cubic, a = -0.75."""
    centres = (np.arange(n)[:, None] + 0.5) * _TRAINED_GRID_SIDE / n - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    shares = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    mix = np.zeros((n, _TRAINED_GRID_SIDE), np.float32)
    np.add.at(mix, (np.arange(n)[:, None], taps.clip(0, _TRAINED_GRID_SIDE - 1)), shares)
    return mix


def _write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.
    import onnxruntime

    return onnxruntime
