import base64
import gzip
import re
import shutil
from pathlib import Path

import pytest

from fastreg.cli.main import main

STUDIES = Path(__file__).parent / "fixtures" / "studies-format-1.zip"


@pytest.fixture
def stored(tmp_path):
    """A folder of the five studies, as fastreg 0.1.0 stored them."""
    shutil.unpack_archive(STUDIES, tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The same studies with their page, and their charts and tables in `paper`."""
    folder = tmp_path_factory.mktemp("published")
    shutil.unpack_archive(STUDIES, folder)
    with pytest.raises(SystemExit, match="0"):
        main(["render", str(folder), "--export", str(folder / "paper")])
    return folder


@pytest.fixture
def unpacked():
    """The charts' JSON and the tables' downloads that a page's HTML holds."""

    def unpack(html):
        packed = re.findall(r'data-packed="(.*?)"', html)
        return [gzip.decompress(base64.b64decode(text)).decode() for text in packed]

    return unpack
