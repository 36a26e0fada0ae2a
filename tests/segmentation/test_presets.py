import subprocess
import sys
from pathlib import Path

import pytest

from segmentation.features import FEATURES
from segmentation.presets import PRESETS
from segmentation.segmenters import SEGMENTERS
from segmentation.weights import MODELS


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_a_preset_names_parts_that_exist(preset):
    parts = [SEGMENTERS[preset.segmenter], *(FEATURES[use.feature] for use in preset.features)]
    assert {part.model for part in parts} <= {None, *MODELS}


def test_what_a_query_needs_imports_no_heavy_library():
    modules = ["presets", "decode", "regions", "ree", "encoder", "scene", "features", "segmenters"]
    code = f"import sys, {', '.join(f'segmentation.{name}' for name in modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=Path(__file__).parents[2])
    assert not {"numba", "onnx", "onnxruntime", "scipy", "skimage", "huggingface_hub"} & set(loaded.split())
