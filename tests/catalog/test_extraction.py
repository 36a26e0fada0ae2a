"""Files as archives hold them, all the way from an import to previews, regions and boxes."""

import io
import struct

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_allclose

from catalog import previews
from catalog.models import File, Image, Vectors
from search.answers import answer
from search.query import Query
from segmentation.formats import raw
from tests.indexing import import_now, stored_region_map
from tests.segmentation.files import (
    RED_CORNER,
    deep_png,
    dng,
    exif_with,
    marker,
    noise,
    png_claiming,
    saved,
    tiff_of_pages,
    with_tag,
    xmp_with,
)
from tests.segmentation.profiles import cmyk_profile_with_red_cyan, rgb_profile

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")
PRESET = "felzenszwalb:lab_moments"


@pytest.fixture
def imported(data_dir, tmp_path):
    def imported(files, presets=(PRESET,)):
        (tmp_path / "library").mkdir(exist_ok=True)
        for name, data in files.items():
            (tmp_path / "library" / name).write_bytes(data)
        return import_now(tmp_path / "library", list(presets))

    return imported


def image(name, page=0):
    return Image.objects.get(file__name=name, page=page)


def preview(name, page=0):
    return previews.working_copy(image(name, page))


def causes():
    return dict(File.objects.exclude(cause="").values_list("name", "cause"))


def test_size_preview_regions_and_boxes_agree_in_every_orientation(imported):
    kinds = {"jpg": "JPEG", "png": "PNG", "tif": "TIFF", "webp": "WEBP", "avif": "AVIF", "heic": "HEIF"}
    files = {
        f"{turn}.{suffix}": saved(marker(), kind, exif=exif_with(turn))
        for suffix, kind in kinds.items()
        for turn in range(1, 9)
    }
    files |= {
        f"6 {mode}.tif": saved(marker().convert(mode), "TIFF", exif=exif_with(6)) for mode in ("RGBA", "CMYK")
    }
    grey = marker().getchannel("R")
    # Their squares differ in colour or in their edges, so the search below need not find them.
    unlike = {
        f"6 {mode[0]}.tif": saved(grey.convert(mode), "TIFF", exif=exif_with(6)) for mode in ("L", "I;16")
    }
    unlike["6 raw.dng"] = dng(marker(), 6)
    assert imported(files | unlike)["indexed"] == len(files | unlike)

    square = {"image": image("1.png").pk, "parts": [{"box": [0.05, 0.05, 0.28, 0.45]}]}
    hits = {hit.path: hit for hit in answer(Query(references=[square], preset=PRESET, k=99)).results}
    for name in files | unlike:
        turn = int(name[0])
        size, (row, column) = np.array((96, 64) if turn < 5 else (64, 96)), RED_CORNER[turn]
        corner = (size - 32) * (-column, -row)
        red = np.zeros(size[::-1], bool)
        red[corner[1] : corner[1] + 32, corner[0] : corner[0] + 32] = True

        assert (image(name).width, image(name).height) == tuple(size), name
        assert ((preview(name)[..., 0] > 128) == red).mean() > 0.97, name
        labels = stored_region_map(image(name).pk, PRESET).labels
        assert ((labels == labels[corner[1] + 16, corner[0] + 16]) == red).mean() > 0.93, name
        if name in files:
            box = np.array([corner, corner + 32]) / size
            assert_allclose(hits[name].matches[0].box, box.ravel(), atol=0.1, err_msg=name)


def test_previews_show_what_a_viewer_would(imported):
    ramp = np.tile(np.linspace(0, 1, 256), (32, 1))
    ramps = {
        "16.png": saved(PIL.Image.fromarray((ramp * 65535).astype("<u2")), "PNG"),
        "big-endian.tif": saved(PIL.Image.fromarray((ramp * 65535).astype(">u2")), "TIFF"),
        "12.tif": saved(PIL.Image.fromarray((ramp * 4095).astype("<u2")), "TIFF"),
        "12 in colour.png": deep_png(np.dstack([ramp * 4095] * 3)),
        "float.tif": saved(PIL.Image.fromarray(ramp.astype("f4")), "TIFF"),
    }
    cyan, green = PIL.Image.new("CMYK", (32, 32), (255, 0, 0, 0)), PIL.Image.new("RGB", (96, 64), "lime")
    srgb_in_turn = [[0.3851, 0.7169, 0.0971], [0.4361, 0.2225, 0.0139], [0.1431, 0.0606, 0.7141]]
    reds = {
        "cmyk.jpg": saved(cyan, "JPEG", icc_profile=cmyk_profile_with_red_cyan()),
        "profile.jpg": saved(green, "JPEG", icc_profile=rgb_profile(np.array(srgb_in_turn), 2.2)),
        "camera.jpg": saved(marker(), "MPO", save_all=True, append_images=[green]),
        "animated.gif": saved(marker(), "GIF", save_all=True, append_images=[green]),
        "animated.webp": saved(marker(), "WEBP", save_all=True, append_images=[green]),
        "really a png.jpg": saved(marker(), "PNG"),
        "no extension": saved(marker(), "BMP"),
        "map.jp2": saved(marker(), "JPEG2000"),
        "map.j2k": saved(marker(), "JPEG2000", no_jp2=True),
        "canon.HIF": saved(marker(), "HEIF"),
    } | {name: saved(marker(), "JPEG", comment=name) for name in ("upper.JPG", "web.jfif", "old.jpe")}
    drawing = PIL.Image.new("RGBA", (64, 64))
    drawing.paste("black", (0, 0, 32, 32))
    drawings = {f"{mode}.png": saved(drawing.convert(mode), "PNG") for mode in ("RGBA", "LA", "P")}

    assert (
        imported(ramps | reds | drawings)["indexed"] == len(ramps | reds | drawings) == Image.objects.count()
    )
    for name in ramps:
        assert_allclose(preview(name)[..., 1], ramp * 255, atol=3, err_msg=name)
    for name in reds:
        assert_allclose(preview(name)[8, 8], (255, 0, 0), atol=14, err_msg=name)
    for name in drawings:
        assert_allclose(preview(name)[[8, -8], [8, -8], 0], (0, 255), atol=3, err_msg=name)


def test_broken_metadata_is_never_fatal(imported):
    def exif_of(kind, count, value):
        directory = struct.pack("<HHHII", 1, 36867, kind, count, 26) + bytes(4)
        return b"Exif\0\0II*\0\x08\0\0\0" + directory + value

    profile = rgb_profile(np.eye(3), 2.2)
    options = {
        "short profile": {"icc_profile": profile[:200]},
        "garbage": {"exif": b"Exif\0\0garbage"},
        "padded": {
            "exif": exif_of(2, 24, b"2019:07:14 12:30:00\0\0\0\0\0"),
            "xmp": xmp_with("a\0b") + bytes(9),
        },
        "list": {"exif": exif_of(3, 3, bytes(range(6)))},
        "zeros": {"exif": exif_of(2, 20, b"0000:00:00 00:00:00\0")},
    }
    files = {f"{name}.jpg": saved(marker(), "JPEG", **own) for name, own in options.items()}
    files["grey.jpg"] = saved(marker().convert("L"), "JPEG", icc_profile=profile)
    assert imported(files)["indexed"] == len(files)
    [dated] = Image.objects.exclude(taken_at=None)
    assert (dated, dated.taken_at.year, dated.embedded_keywords) == (image("padded.jpg"), 2019, ["ab"])


def test_each_page_is_an_image_and_a_bad_one_is_told_without_spoiling_the_others(imported):
    files = {
        "good.tif": tiff_of_pages([10, 20]),
        "bad.tif": with_tag(tiff_of_pages([1, 2, 90]), 1, "BitsPerSample", 7),
    }
    counts = imported(files)
    assert (counts["indexed"], counts["failed"]) == (1, 1)
    assert causes()["bad.tif"].startswith("2 of 3 pages are indexed. Page 2: ")
    assert (preview("good.tif", 1)[0, 0, 0], preview("bad.tif", 2)[0, 0, 0]) == (20, 90)
    hits = answer(Query(references=[{"image": image("good.tif").pk}], preset=PRESET)).results
    assert sorted(hit.path for hit in hits) == ["bad.tif"] * 2 + ["good.tif"] * 2


def test_a_raw_beside_its_jpeg_is_one_hit_and_a_pdf_is_skipped(imported):
    files = {
        "a.DNG": dng(marker()),
        "a.jpg": saved(marker(), "JPEG"),
        "alone.dng": dng(noise()),
        "a.pdf": b"%PDF",
    }
    counts = imported(files)
    assert (counts["indexed"], counts["skipped"], counts["failed"]) == (2, 2, 0)
    hits = answer(Query(references=[{"image": image("a.jpg").pk}], preset=PRESET)).results
    assert [hit.path for hit in hits] == ["a.jpg", "alone.dng"]


def test_without_rawpy_a_raw_under_no_telling_name_is_skipped_with_advice(imported, monkeypatch):
    monkeypatch.setattr(raw, "INSTALLED", False)
    assert imported({"shot": dng(marker())})["skipped"] == 1
    assert "pip install rawpy" in causes()["shot"]


def test_what_gives_no_picture_fails_with_its_cause(imported):
    jpeg = saved(noise(), "JPEG")
    expected = {
        "cut.jpg": (jpeg[: len(jpeg) * 6 // 10], "cut short"),
        "headers.jpg": (jpeg[: jpeg.index(b"\xff\xda") + 14], "cut short"),
        "empty.jpg": (b"", "empty"),
        "text.jpg": (b"a shopping list", "not a JPEG"),
        "eps.jpg": (saved(marker(), "EPS"), "not a JPEG"),
        "huge.png": (png_claiming(100_000, 100_000), "RBIR_MAX_PIXELS"),
    }
    counts = imported({name: data for name, (data, _) in expected.items()} | {"panorama.jpg": jpeg[:-2]})
    assert (counts["indexed"], counts["failed"]) == (1, len(expected))
    for name, (_, cause) in expected.items():
        assert cause in causes()[name]
    assert preview("panorama.jpg")[-4:].std() > 30  # Noise to the last row, and no grey filler.


def test_extreme_images_have_finite_vectors_and_find_themselves(imported):
    sizes = {
        "phone.jpg": (16320, 12240),
        "strip.jpg": (20000, 300),
        "speck.jpg": (1, 1),
        "flat.jpg": (640, 480),
    }
    presets = ["objects", "same", "thesis", "netra", "simplicity", "jigsaw"]
    files = {name: saved(PIL.Image.new("L", size, 77), "JPEG") for name, size in sizes.items()}
    assert imported(files, presets)["indexed"] == len(sizes)
    assert {name: (image(name).width, image(name).height) for name in sizes} == sizes
    assert all(np.isfinite(row.space.unpack(row.data)).all() for row in Vectors.objects.all())
    for name in sizes:
        for preset in presets:
            hits = answer(Query(references=[{"image": image(name).pk}], preset=preset)).results
            assert name in [hit.path for hit in hits]
            assert np.isfinite([(hit.distance, hit.score) for hit in hits]).all()


def test_no_preview_carries_gps_xmp_or_a_comment(imported):
    exif = PIL.Image.Exif()
    exif.get_ifd(PIL.ExifTags.IFD.GPSInfo)[PIL.ExifTags.GPS.GPSMapDatum] = "secret"
    photo = marker().resize((900, 600))
    imported({"a.jpg": saved(photo, "JPEG", exif=exif, xmp=xmp_with("secret"), comment="secret")})
    for size in previews.SIDES:
        with previews.open_preview(image("a.jpg"), size) as file:
            data = file.read()
        assert b"secret" not in data
        assert [name for name, _ in PIL.Image.open(io.BytesIO(data)).applist] == ["APP0"]
