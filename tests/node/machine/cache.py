"""The one folder that outlives a run: downloads, the images that do not depend on the source, and logs."""

import contextlib
import os
import shutil
from pathlib import Path

from kubeio.names import digest

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "podmuster/test-node"
LOGS = FOLDER / "logs"


def entry(name, *inputs):
    """The folder for what is made from these inputs. It exists only once it is complete."""
    return FOLDER / f"{name}.{digest(repr(inputs))}"


@contextlib.contextmanager
def filling(folder):
    """A draft that becomes `folder` if the block ends well. It replaces what other inputs made under that name."""
    for stale in FOLDER.glob(f"{folder.stem}.*"):
        shutil.rmtree(stale)
    draft = folder.with_suffix(".draft")
    draft.mkdir()
    yield draft
    draft.rename(folder)
