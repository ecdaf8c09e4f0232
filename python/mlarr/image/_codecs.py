"""Image files, which Pillow decodes."""

from __future__ import annotations

import io
from typing import Any

import numpy

from mlarr import error, util
from mlarr._core import arrays, files
from mlarr._core.arguments import check_choice, is_array
from mlarr._formats import foreign

__all__ = ["imdecode", "imread"]

# Pillow opens more, some of it by running other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def pillow(op: str) -> Any:
    try:
        import PIL.Image
        import PIL.ImageOps
    except ImportError:
        raise error.NotImplementedError(f"{op}: needs Pillow; pip install pillow") from None
    return PIL


def decode(data: bytes, flag: int, op: str, source: str) -> numpy.ndarray[Any, Any]:
    """Bytes of shape (height, width, channels): gray for `flag` 0, RGB for 1, either for -1."""
    check_choice(flag, (0, 1, -1), op, "flag")
    library = pillow(op)
    try:
        with library.Image.open(io.BytesIO(data), formats=_FORMATS) as file:
            picture = library.ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):
                # Pillow's own conversion of 16 bits would clip them.
                picture = library.Image.fromarray((numpy.asarray(picture) >> 8).astype("uint8"))
            if picture.mode == "P":
                picture = picture.convert("RGBA")
            is_gray = flag == 0 or (flag == -1 and picture.mode in ("1", "L", "LA"))
            return numpy.atleast_3d(numpy.asarray(picture.convert("L" if is_gray else "RGB")))
    except library.UnidentifiedImageError:
        cause = foreign.recognize(data[: foreign.START_SIZE]) or f"it is none of {_FORMATS}"
    except (OSError, ValueError, SyntaxError, library.Image.DecompressionBombError) as failure:
        cause = str(failure)
    raise error.ValueError(f"{op}: cannot decode {source}: {cause}")


def _as_array(pixels: numpy.ndarray[Any, Any], to_rgb: bool, out: Any, op: str) -> Any:
    pixels = pixels if to_rgb else pixels[..., ::-1]
    if out is None:
        return util.default_array(pixels, dtype="uint8")
    arrays.store(arrays.from_host(pixels, op), arrays.unwrapped(out), op)
    return out


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """The upright uint8 image, channels last, that the bytes of a file hold.

    It is gray if `flag` is 0, and otherwise red, green and blue, or without `to_rgb` the reverse.
    """
    data = buf.asnumpy() if is_array(arrays.unwrapped(buf)) else buf
    if not isinstance(data, bytes | bytearray | memoryview | numpy.ndarray):
        raise error.TypeError(f"imdecode: expected bytes, got {type(buf).__name__}")
    return _as_array(decode(bytes(data), flag, "imdecode", "the bytes"), to_rgb, out, "imdecode")


def imread(filename: files.Path, flag: int = 1, to_rgb: bool = True, out: Any = None) -> Any:
    """`imdecode` of a file."""
    path = files.as_path(filename, "imread")
    with files.reading(path) as file:
        data = file.read()
    return _as_array(decode(data, flag, "imread", repr(path)), to_rgb, out, "imread")
