"""Write small ND2, LIF and CZI files for the real libraries to parse."""

import struct
import zlib

import numpy as np

_ND2_END = b"ND2 CHUNK MAP SIGNATURE 0000001!"
_LIF_IDS = {"X": 1, "Y": 2, "Z": 3, "T": 4, "A": 6, "M": 10}


def time_loop(count, period, measured=0.0):
    timing = {"dStart": 0.0, "dDuration": 0.0, "dPeriod": period, "dAvgPeriodDiff": measured}
    return {"eType": 1, "uLoopPars": {"uiCount": count, **timing}}


def phases_loop(*phases):
    periods = {f"p{i}": phase["uLoopPars"] for i, phase in enumerate(phases)}
    valid = dict.fromkeys(periods, True)
    return {"eType": 8, "uLoopPars": {"pPeriod": periods, "pPeriodValid": valid}}


def position_loop(*names):
    points = {f"p{i}": {"dPosName": name} for i, name in enumerate(names)}
    return {"eType": 2, "uLoopPars": {"Points": points}}


def z_loop(count, step):
    return {"eType": 4, "uLoopPars": {"uiCount": count, "dZStep": step}}


def write_nd2(
    path, pixels, loops=(), channels=("",), size=None, *, packed=False, stored=None, stamps=None
):
    """`pixels` has an axis for each loop, then Y, X and the samples of all channels."""
    height, width, samples = pixels.shape[-3:]
    rows = pixels.reshape(-1, height, width * samples).view(np.uint8)[:stored]
    rows = np.pad(rows, [(0, 0), (0, 0), (0, -rows.shape[-1] % 4)])
    attributes = {
        "uiWidth": width,
        "uiWidthBytes": rows.shape[-1],
        "uiHeight": height,
        "uiComp": samples,
        "uiBpcInMemory": 8 * pixels.itemsize,
        "uiBpcSignificant": 8 * pixels.itemsize,
        "uiSequenceCount": len(rows),
        "eCompression": 0 if packed else 2,
    }
    plane = {"uiCompCount": samples // len(channels), "pFluorescentProbe": {"m_sName": ""}}
    planes = {f"a{i}": {"sDescription": name, **plane} for i, name in enumerate(channels)}
    picture = {
        "bCalibrated": size is not None,
        "dCalibration": size or 0.0,
        "sPicturePlanes": {"uiCount": len(planes), "sPlaneNew": planes},
    }
    experiment = {}
    for loop in reversed(loops):
        experiment = loop | ({"ppNextLevelEx": {"next": experiment}} if experiment else {})
    chunks = {
        "ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        "ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        **({"ImageMetadataLV!": _variant("SLxExperiment", experiment)} if loops else {}),
    }
    stamps = np.zeros(len(rows)) if stamps is None else np.ravel(stamps)
    chunks["CustomData|AcqTimesCache!"] = stamps.astype("<f8").tobytes()
    for i, frame in enumerate(map(np.ndarray.tobytes, rows)):
        chunks[f"ImageDataSeq|{i}!"] = bytes(8) + (zlib.compress(frame) if packed else frame)
    content, table = _chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, data in chunks.items():
        table += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += _chunk(name.encode().ljust(4072, b"\0"), data)
    table += _ND2_END + struct.pack("<Q", len(content))
    path.write_bytes(content + _chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", table))
    return path


def _chunk(name, data):
    return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data


def _variant(name, value):
    kind = {bool: 1, int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(_variant(*item) for item in value.items())
        sizes = struct.pack("<IQ", len(value), len(head) + 12 + len(items))
        return head + sizes + items + bytes(8 * len(value))
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16-le")
    return head + struct.pack({1: "<?", 3: "<I", 6: "<d"}[kind], value)


def lif_image(name, pixels, axes, lengths=None, *, dyes=(), tags=(), padding=0, stamps=()):
    """`lengths` has a length and a unit for some axes. `padding` lengthens the stored rows."""
    memory = np.pad(pixels, [(0, padding * (axis == "X")) for axis in axes])
    counts = dict(zip(axes, pixels.shape, strict=True))
    strides = dict(zip(axes, memory.strides, strict=True))
    channels = "".join(
        f'<ChannelDescription DataType="{int(pixels.dtype.kind == "f")}" BitInc="0" Unit="" '
        f'ChannelTag="{tags[c] if tags else 0}" Resolution="{8 * pixels.itemsize}" Min="0" '
        f'Max="1" NameOfMeasuredQuantity="" LUTName="Gray" IsLUTInverted="0" '
        f'BytesInc="{c * strides.get("C", 0)}"><ChannelProperty><Key>DyeName</Key>'
        f"<Value>{dyes[c] if dyes else ''}</Value></ChannelProperty></ChannelDescription>"
        for c in range(counts.pop("C", 1))
    )
    dimensions = "".join(
        '<DimensionDescription DimID="{}" NumberOfElements="{}" BytesInc="{}" Length="{}" '
        'Unit="{}" Origin="0.01" BitInc="0"/>'.format(
            _LIF_IDS[axis], count, strides[axis], *(lengths or {}).get(axis, (count - 1, ""))
        )
        for axis, count in reversed(counts.items())
    )
    description = f"<Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions>"
    listed = " ".join(f"{132 * 10**15 + round(seconds * 1e7):x}" for seconds in np.ravel(stamps))
    description = f"<ImageDescription>{description}</ImageDescription>"
    description += f"<TimeStampList>{listed}</TimeStampList>"
    return name, description, memory.tobytes()


def write_lif(path, *images):
    """A name such as "folder/image" puts the image into a folder."""
    elements, blocks = "", b""
    for i, (name, description, memory) in enumerate(images):
        folder, _, name = name.rpartition("/")
        element = (
            f'<Element Name="{name}"><Data><Image>{description}'
            f'</Image></Data><Memory MemoryBlockID="MemBlock_{i}"/></Element>'
        )
        inside = f'<Element Name="{folder}"><Data/><Children>{element}</Children></Element>'
        elements += inside if folder else element
        blocks += _lif_block(struct.pack("<BQ", 42, len(memory)), f"MemBlock_{i}") + memory
    header = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(_lif_block(b"", header) + blocks)
    return path


def _lif_block(fields, text):
    content = fields + struct.pack("<BI", 42, len(text)) + text.encode("utf-16-le")
    return struct.pack("<II", 112, len(content)) + content


def write_czi(path, blocks, compression=None, **metadata):
    """Each of `blocks` has pixels, a plane such as {"Z": 1, "S": 0}, and its corner's X and Y."""
    from pylibCZIrw import czi

    with czi.create_czi(str(path), compression_options=compression) as file:
        # The writer drops the axes that its default plane lacks.
        file._create_plane = lambda plane, scene: plane
        for pixels, plane, corner in blocks:
            file.write(pixels, corner, {"C": 0} | plane)
        file.write_metadata(**metadata)
    return path


def czi_blocks(pixels, axes, corner=(0, 0), **place):
    """`axes` names those before Y and X."""
    return [
        (pixels[index], dict(zip(axes, index, strict=True)) | place, corner)
        for index in np.ndindex(pixels.shape[: len(axes)])
    ]


def add_czi_dimensions(path, xml):
    """Append metadata with more in its dimensions, and point the file's header to it."""
    content = bytearray(path.read_bytes())
    (start,) = struct.unpack_from("<q", content, 92)
    (length,) = struct.unpack_from("<i", content, start + 32)
    text = content[start + 288 : start + 288 + length]
    text = text.replace(b"<Dimensions>", b"<Dimensions>" + xml.encode(), 1)
    struct.pack_into("<q", content, 92, len(content))
    size = 256 + len(text)
    path.write_bytes(
        content + struct.pack("<16sqqi252x", b"ZISRAWMETADATA", size, size, len(text)) + text
    )


def add_czi_time_stamps(path, stamps):
    """Append them as an attachment, with a directory that the file's header points to."""
    content = bytearray(path.read_bytes())
    entry = struct.pack("<2s10xq20x8s80s", b"A1", len(content), b"CZTIMS", b"TimeStamps")
    data = struct.pack(f"<ii{len(stamps)}d", 8 + 8 * len(stamps), len(stamps), *stamps)
    size = 256 + len(data)
    content += (
        struct.pack("<16sqqq8x128s112x", b"ZISRAWATTACH", size, size, len(data), entry) + data
    )
    struct.pack_into("<q", content, 104, len(content))
    path.write_bytes(content + struct.pack("<16sqqi252x", b"ZISRAWATTDIR", 384, 384, 1) + entry)
