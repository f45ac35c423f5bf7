import json

from samples import ROOT

import corpora.schemas
import judge.schemas
import train.schemas


def test_schemas_are_current():
    files = (ROOT / "schemas").iterdir()
    stored = {path.name.split(".")[0]: json.loads(path.read_bytes()) for path in files}
    assert (
        stored == corpora.schemas.schemas() | train.schemas.schemas() | judge.schemas.schemas()
    ), "run `make schemas`"
