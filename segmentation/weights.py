"""The models that can be used, and where their published weights come from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

_WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    repository: str  # On the Hugging Face hub.
    sha256: str
    width: int  # The values in a token.
    keep_float: tuple[str, ...] = ()  # Linear layers whose inputs have outliers that int8 cannot hold.


MODELS = {
    "dinov2-small": Model(
        "facebook/dinov2-small", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", width=384
    ),
    "dinov2-base": Model(
        "facebook/dinov2-base",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        width=768,
        keep_float=("mlp.fc2",),
    ),
}


class ModelUnavailable(Exception):
    """A model's weights cannot be had. The message says why, and what to do."""


def fetch_weights(model_name: str, model_dir: Path | None) -> Path:
    """The checked weights file: from `model_dir` when that is given, and otherwise from the hub."""
    model = MODELS[model_name]
    try:
        path = model_dir / model_name / _WEIGHTS_FILE if model_dir else _download(model)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except Exception as error:  # The hub's client lets its transports' own exceptions through.
        raise _unavailable(model_name, str(error)) from error
    if digest != model.sha256:
        raise _unavailable(model_name, f"{path} is not the published file (its SHA-256 differs)")
    return path


def _download(model: Model) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model.repository, _WEIGHTS_FILE))


def _unavailable(model_name: str, cause: str) -> ModelUnavailable:
    return ModelUnavailable(
        f"The model {model_name} is not available: {cause.rstrip('.')}.\n"
        f"Either download {_WEIGHTS_FILE} from {MODELS[model_name].repository} on Hugging Face, save it as "
        f"FOLDER/{model_name}/{_WEIGHTS_FILE} and set RBIR_MODEL_DIR to FOLDER, "
        "or set RBIR_PRESETS to classic presets, which need no model."
    )
