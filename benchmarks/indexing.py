"""`import_images` from files to searchable, beside PyTorch merely running the model on the same photos."""

import json
import os
import threading
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from PIL import Image
from transformers import Dinov2Model

from benchmarks.tables import print_header, print_row
from search.evaluation.installation import Installation
from segmentation.decode import decode
from segmentation.encoder import PATCH_SIDE, token_grid
from segmentation.weights import MODELS

BATCH_SIZES = (1, 4, 8, 16)
PEER_ROUNDS = 3
LARGE_PHOTOS = 60
LARGE_PIXELS = 12_000_000


def run(options: Namespace) -> None:
    for folder in options.sets:
        images = folder.resolve() / "images"
        photos = sorted(images.iterdir())
        peer = _pytorch_rates(photos)
        print_header(["PyTorch, model only", *(f"Batch of {size}" for size in BATCH_SIZES)])
        for precision, rates in peer.items():
            print_row(f"{precision}, photos/s", *(f"{rate:.1f}" for rate in rates))

        options.work.mkdir(parents=True, exist_ok=True)
        large = Path(mkdtemp(dir=options.work))
        _enlarge(photos[:LARGE_PHOTOS], large)
        # Builds the graph and compiles the kernels, which an installation does once.
        single = Path(mkdtemp(dir=options.work))
        (single / photos[0].name).write_bytes(photos[0].read_bytes())
        _import(single, options)

        ratios = [f"Times {precision}" for precision in peer]
        print_header(["Import", "Photos", "Seconds", "Photos/s", *ratios, "Worker peak MB", "KB a photo"])
        for name, source in {images.parent.name: images, "12 megapixels": large, "one photo": single}.items():
            count, seconds, peak, stored = _import(source, options)
            rate = count / seconds
            figures = [seconds, rate, *(rate / max(rates) for rates in peer.values())]
            print_row(name, count, *(f"{x:.1f}" for x in figures), peak // 10**6, stored // count // 1000)


def _import(source: Path, options: Namespace) -> tuple[int, float, int, int]:
    """Into a new data folder: photos, seconds, a worker's peak bytes, and the MetaDB's and index's bytes."""
    rbir = Installation(Path(mkdtemp(dir=options.work)))
    presets = options.presets or "objects,same"
    with _worker_peaks() as peaks:
        start = time.perf_counter()
        counts = json.loads(rbir.run("import_images", source, "--presets", presets, "--json"))
        seconds = time.perf_counter() - start
    files = [*rbir.data_dir.glob("metadb.sqlite3*"), *(rbir.data_dir / "index").rglob("*")]
    return (
        counts["indexed"],
        seconds,
        max(peaks),
        sum(file.stat().st_size for file in files if file.is_file()),
    )


@contextmanager
def _worker_peaks() -> Iterator[list[int]]:
    """Collects the peak resident bytes of our grandchildren, which Linux forgets when they end."""
    peaks: list[int] = []
    finished = threading.Event()

    def children(pid: int | str) -> list[str]:
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    def watch() -> None:
        while not finished.wait(0.1):
            with suppress(OSError, IndexError):  # A process has just ended.
                for worker in (pid for command in children(os.getpid()) for pid in children(command)):
                    status = Path(f"/proc/{worker}/status").read_text()
                    peaks.append(1024 * int(status.split("VmHWM:")[1].split()[0]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        finished.set()
        watcher.join()


def _pytorch_rates(photos: list[Path]) -> dict[str, list[float]]:
    """The best round's photos a second, at each batch size, on tensors that are ready in memory.

    The photos all have the set's commonest shape, so that every batch is full and none is padded.
    """
    by_grid = defaultdict(list)
    for photo in photos:
        with Image.open(photo) as image:
            by_grid[token_grid(image.height, image.width)].append(photo)
    (rows, columns), alike = max(by_grid.items(), key=lambda item: len(item[1]))
    size = (columns * PATCH_SIDE, rows * PATCH_SIDE)
    pixels = np.stack([np.asarray(_pixels(photo).resize(size)) for photo in alike[: max(BATCH_SIZES)]])
    tensor = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).contiguous()

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    model = Dinov2Model.from_pretrained(MODELS["dinov2-small"].repository).eval()

    @torch.inference_mode()
    def rate(batch_size: int, precision: str) -> float:
        batches = tensor.to(getattr(torch, precision)).split(batch_size)
        model.to(batches[0].dtype)
        start = time.perf_counter()
        for batch in batches:
            model(pixel_values=batch)
        return len(tensor) / (time.perf_counter() - start)

    return {
        precision: [max(rate(size, precision) for _ in range(PEER_ROUNDS)) for size in BATCH_SIZES]
        for precision in ("float32", "bfloat16")
    }


def _enlarge(photos: list[Path], folder: Path) -> None:
    """Stand-ins for a camera's JPEGs. Noise gives them a real one's size, which sets the time to decode."""

    def enlarge(photo: Path) -> None:
        image = _pixels(photo)
        factor = (LARGE_PIXELS / image.width / image.height) ** 0.5
        pixels = np.asarray(image.resize((round(image.width * factor), round(image.height * factor))))
        noise = np.random.default_rng(0).integers(-7, 8, (*pixels.shape[:2], 1), np.int16)
        noisy = (pixels + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(folder / f"{photo.stem}.jpg", quality=92)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(enlarge, photos))


def _pixels(photo: Path) -> Image.Image:
    with photo.open("rb") as file:
        return Image.fromarray(decode(file).pixels)
