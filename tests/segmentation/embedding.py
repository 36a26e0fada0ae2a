"""Metadata blocks, as cameras and photo tools write them."""

import struct

from PIL import ExifTags, Image


def exif(taken):
    block = Image.Exif()
    block[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
    return block.tobytes()


def xmp(*keywords, created=""):
    items = "".join(f"<rdf:li>{keyword}</rdf:li>" for keyword in keywords)
    return f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
            xmp:CreateDate="{created}"><dc:subject><rdf:Bag> {items} </rdf:Bag></dc:subject>
        </rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def iptc(*records):
    """A JPEG's APP13 segment, from (number, bytes) of the application record."""
    data = b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value for number, value in records)
    body = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(data)) + data + bytes(len(data) % 2)
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body
