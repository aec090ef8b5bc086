"""The previews of images that a page holds: those that trials made, and those that cases attach."""

from base64 import b64encode
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from evaluator_agent.trajectory.outputs import image_url

MAX_CHARS = 27_000_000  # of all the previews in a page, which is 20 MB of images
MAX_ATTACHMENTS = 200  # each takes time to scale down
MAX_PIXELS = 50_000_000
SIDE = 720
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")


class Previews:
    """Collects data URLs by name, for as long as there is room."""

    def __init__(self) -> None:
        self.urls: dict[str, str] = {}
        self._room = MAX_CHARS
        self._attached: dict[str, str] = {}  # names by path

    def add_outputs(self, folder: Path) -> None:
        for preview in sorted(folder.glob("*.jpg")):
            if self._room > 0 and preview.name not in self.urls:
                self._add(preview.name, image_url(preview))

    def add_attachments(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        """The file name of each image among the paths, and the name that its preview has if there is one."""
        images = [path for path in paths if path.lower().endswith(_SUFFIXES)]
        for path in images:
            if path not in self._attached:
                name = self._attached[path] = f"attached-{len(self._attached)}"
                if self._room > 0 and len(self._attached) <= MAX_ATTACHMENTS and (url := _thumbnail(path)):
                    self._add(name, url)
        return [(Path(path).name, self._attached[path]) for path in images]

    def _add(self, name: str, url: str) -> None:
        self._room -= len(url)
        if self._room >= 0:
            self.urls[name] = url


def _thumbnail(path: str) -> str | None:
    """None if the file is gone or cannot be read. Encoding it anew drops its metadata, such as where it was taken."""
    from PIL import Image, ImageOps

    encoded = BytesIO()
    try:
        with Image.open(path, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP")) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                return None
            opened.thumbnail((SIDE, SIDE))
            picture = (ImageOps.exif_transpose(opened) or opened).convert("RGBA")
        picture.info.clear()
        picture.save(encoded, "WEBP", method=0)
    except Exception:  # Pillow raises many kinds for a broken file, and none should cost the run its report
        return None
    return f"data:image/webp;base64,{b64encode(encoded.getvalue()).decode()}"
