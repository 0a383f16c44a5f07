"""Real chat templates, for the tests and the benchmark: those that TRL's wheel ships."""

import io
import zipfile
from functools import cache
from pathlib import PurePosixPath

from tools.downloads import cached, from_pypi

_CHECKSUM = "c9ea686d4376dde9b3d69794d6e587831aa7df471316d52fd09c6ae5720c6f81"


@cache
def templates() -> dict[str, str]:
    """The templates by name. Names ending in `_training` have TRL's `{% generation %}` blocks."""
    wheel = cached("trl/trl.whl", lambda: from_pypi("trl==1.20.0"), _CHECKSUM)
    with zipfile.ZipFile(io.BytesIO(wheel.read_bytes())) as archive:
        paths = map(PurePosixPath, sorted(archive.namelist()))
        return {
            path.stem: archive.read(str(path)).decode()
            for path in paths
            if path.parent.name == "chat_templates" and path.suffix == ".jinja"
        }
