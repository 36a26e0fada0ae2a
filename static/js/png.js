// Writes a PNG of 16 greys. A canvas can only write full colour, which is too long for an address.

const SIGNATURE = [0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a];
const BIT_DEPTH = 4;

const bigEndian = (number) => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255);

function crc32(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

function chunk(type, data) {
  const body = [...new TextEncoder().encode(type), ...data];
  return [...bigEndian(data.length), ...body, ...bigEndian(crc32(body))];
}

/** `levels` holds 0 to 15, row by row. Gives the file as base64url. */
export async function greyPng(width, height, levels) {
  const stride = 1 + Math.ceil(width / 2); // Each row starts with its filter, which is none.
  const rows = new Uint8Array(stride * height);
  levels.forEach((level, i) => {
    const x = i % width;
    rows[Math.floor(i / width) * stride + 1 + (x >> 1)] |= x % 2 ? level : level << BIT_DEPTH;
  });
  const deflated = new Response(new Blob([rows]).stream().pipeThrough(new CompressionStream("deflate")));
  const bytes = [
    ...SIGNATURE,
    ...chunk("IHDR", [...bigEndian(width), ...bigEndian(height), BIT_DEPTH, 0, 0, 0, 0]),
    ...chunk("IDAT", new Uint8Array(await deflated.arrayBuffer())),
    ...chunk("IEND", []),
  ];
  return btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
