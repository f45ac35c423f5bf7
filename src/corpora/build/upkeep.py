"""Looking at a build from outside, and clearing its working files."""

import shutil

from filelock import FileLock, Timeout

from corpora.disk import Place, folder_bytes
from corpora.engine.status import STATUS, Status
from corpora.errors import InputError
from corpora.remote import is_remote
from corpora.store.folder import SHARD_FOLDERS, CorpusFolder, local_home
from corpora.store.manifest import MANIFEST, is_manifest


def _built_in(out: Place, work: Place | None) -> CorpusFolder:
    folder = CorpusFolder(local_home(out, work))
    if not folder.work.is_dir() and not is_manifest(folder.path / MANIFEST):
        raise InputError(f"No build has run in {folder.path}. Name the --out of `corpora build`.")
    return folder


def build_status(out: Place, *, work: Place | None = None) -> Status:
    """The stages, progress and failed tasks of the last build in `out`, which may be running."""
    folder = _built_in(out, work)
    try:
        status = Status.model_validate_json((folder.work / STATUS).read_bytes())
    except (OSError, ValueError):
        return Status(state="finished" if is_manifest(folder.path / MANIFEST) else "interrupted")
    if status.state == "running":
        try:
            with FileLock(folder.lock, timeout=0):
                status.state = "interrupted"
        except (Timeout, OSError):
            pass
    return status


def clear_working_files(out: Place, *, work: Place | None = None) -> int:
    """Delete all that only makes the next build quick. Returns the bytes freed."""
    with CorpusFolder.claim(_built_in(out, work).path) as folder:
        doomed = [path for path in folder.work.iterdir() if path.is_dir()]
        if is_remote(out):
            doomed += [path for path in folder.path.iterdir() if path.name in SHARD_FOLDERS]
            (folder.path / MANIFEST).unlink(missing_ok=True)
        size = sum(map(folder_bytes, doomed))
        for path in doomed:
            shutil.rmtree(path)
    return size
