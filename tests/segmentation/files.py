"""Image files, made on the spot."""

import io
import struct
import zlib

import numpy as np
import tifffile
from PIL import ExifTags, Image

from segmentation.decode import decode

# Where the marker's red square belongs once it is upright, as (row, column).
RED_CORNER = {1: (0, 0), 2: (0, -1), 3: (-1, -1), 4: (-1, 0), 5: (0, 0), 6: (0, -1), 7: (-1, -1), 8: (-1, 0)}


def marker():
    image = Image.new("RGB", (96, 64), "blue")
    image.paste("red", (0, 0, 32, 32))
    return image


def noise():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def read(data, **options):
    return decode(io.BytesIO(data), **options)


def exif_with(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def png_claiming(width, height):
    data = saved(marker(), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def deep_png(samples):
    """16-bit RGB or RGBA, which Pillow does not write."""
    height, width, channels = samples.shape
    rows = b"".join(b"\0" + row.tobytes() for row in np.round(samples).astype(">u2"))
    header = struct.pack(">IIBB3x", width, height, 16, 2 if channels == 3 else 6)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


def tiff_of_pages(levels, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, **options) as tiff:
        for level in levels:
            tiff.write(np.full((32, 48), level, np.uint8), metadata=None)
    return file.getvalue()


def with_tag(data, page, name, value):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as tiff:
        tiff.pages[page].tags[name].overwrite(value)
    return file.getvalue()


def xmp_with(*keywords):
    items = "".join(f"<r:li>{keyword}</r:li>" for keyword in keywords)
    return (
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        f'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><r:Bag>{items}</r:Bag></dc:subject></r:RDF>'
    ).encode()


def dng(scene, orientation=1, preview=None, tags=()):
    """Laid out as cameras do: a tiny green thumbnail, and below it the sensor's mosaic and a JPEG."""
    pixels = np.asarray(scene).astype(np.uint16) * 16
    mosaic = pixels[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = pixels[::2, ::2, 0], pixels[1::2, 1::2, 2]
    xyz_to_srgb = (3241, -1537, -499, -969, 1876, 42, 56, -204, 1057)
    camera = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model"),
        (274, "H", 1, orientation),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 1000)]),
        (50728, "2I", 3, (1,) * 6),
        *tags,
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 4095)]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as tiff:
        thumbnail = np.asarray(Image.new("RGB", (24, 16), "green"))
        tiff.write(thumbnail, subfiletype=1, subifds=2 if preview else 1, extratags=camera, metadata=None)
        tiff.write(mosaic, photometric="cfa", extratags=sensor, metadata=None)
        if preview:
            # tifffile has no JPEG encoder, so it is given a finished stream under another codec's number.
            options = {"photometric": "ycbcr", "compression": "zlib", "rowsperstrip": preview.height}
            shape, jpeg = (preview.height, preview.width, 3), iter([saved(preview, "JPEG")])
            tiff.write(jpeg, shape=shape, dtype=np.uint8, subfiletype=1, metadata=None, **options)
    return file.getvalue().replace(*(struct.pack("<HHII", 259, 3, 1, codec) for codec in (8, 7)))
