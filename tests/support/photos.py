"""Still pictures, written with Pillow; and HEIC, which it cannot write, put together by hand."""

import io
import struct

import av
import numpy as np
import PIL.Image


def encoded(image, form, *, orientation=None, **options):
    if orientation:
        options["exif"] = PIL.Image.Exif()
        options["exif"][0x0112] = orientation
    image = PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def psd(image):
    """Only the merged picture, uncompressed."""
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, 3, *image.shape[:2], 8 * image.itemsize, 3)
    return header + bytes(14) + image.transpose(2, 0, 1).tobytes()


def box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def heic(image, tile=128, *, turns=0, claimed_size=None):
    """A grid of HEVC tiles that overhang the picture, as phones write it."""
    height, width = image.shape[:2]
    padded = np.pad(image, [(0, -height % tile), (0, -width % tile), (0, 0)], "edge")
    rows, columns = len(padded) // tile, padded.shape[1] // tile
    setup, tiles = _hevc(
        [each for row in np.vsplit(padded, rows) for each in np.hsplit(row, columns)]
    )
    items = [struct.pack(">4B2H", 0, 0, rows - 1, columns - 1, width, height), *tiles]
    numbers, plain = range(1, len(items) + 1), bytes(4)
    starts = np.cumsum([0, *map(len, items)])
    meta = box(
        b"meta",
        plain,
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", plain, b"\0\1"),
        box(
            b"iinf",
            struct.pack(">IH", 0, len(items)),
            *(
                box(b"infe", struct.pack(">IHH4sx", 2 << 24, n, 0, b"hvc1" if n > 1 else b"grid"))
                for n in numbers
            ),
        ),
        box(b"iref", plain, box(b"dimg", np.array([1, len(tiles), *numbers[1:]], ">u2").tobytes())),
        box(
            b"iprp",
            box(
                b"ipco",
                box(b"ispe", struct.pack(">4xII", *(claimed_size or (width, height)))),
                box(b"irot", bytes([turns])),
                box(b"hvcC", setup),
                box(b"ispe", struct.pack(">4xII", tile, tile)),
            ),
            box(
                b"ipma",
                struct.pack(">4xI", len(items)),
                *(struct.pack(">HB", n, 2) + (b"\x83\4" if n > 1 else b"\1\x82") for n in numbers),
            ),
        ),
        box(
            b"iloc",
            struct.pack(">I2BH", 1 << 24, 0x44, 0, len(items)),
            *(struct.pack(">4H2I", n, 1, 0, 1, starts[n - 1], len(items[n - 1])) for n in numbers),
        ),
        box(b"idat", *items),
    )
    return box(b"ftyp", b"heic", plain, b"mif1heic") + meta


def _hevc(tiles):
    options = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=1:pools=1:qp=10"}
    with av.open(file := io.BytesIO(), "w", "mp4") as container:
        side = len(tiles[0])
        stream = container.add_stream("libx265", 1, options=options, width=side, height=side)
        for tile in tiles:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(tile.copy(), "rgb24")))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        setup = container.streams.video[0].codec_context.extradata
        return setup, [bytes(packet) for packet in container.demux() if packet.size]
