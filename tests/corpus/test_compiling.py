"""Where compiled kernels are kept, and when they are compiled again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import corpora

PROBE = """
import numpy as np, corpora.clean.runs as runs
print(runs.hashes_at(np.arange(9, dtype=np.uint64), np.arange(1), 5)[0])
print(sum(runs.hashes_at.stats.cache_hits.values()))
"""


def test_a_read_only_install_keeps_its_kernels_until_any_source_changes(tmp_path):
    package = tmp_path / "corpora"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(corpora.__file__).parent, package, ignore=ignore)
    # Unlike permissions, a file in the cache folder's place stops root too.
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    own = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    def digest_and_hits():
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | own
        return subprocess.check_output([sys.executable, "-c", PROBE], env=environment).split()

    digest, hits = digest_and_hits()
    assert hits == b"0" and digest_and_hits() == [digest, b"1"]
    callee = package / "dedup" / "signature.py"
    callee.write_text(callee.read_text().replace("0xD6E8FEB86659FD93", "3"))
    assert digest_and_hits() == [b"%d" % sum(n * 3 ** (5 - n) for n in range(5)), b"0"]
