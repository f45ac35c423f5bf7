"""An English corpus in the Brown design, from the Brown Corpus itself (Francis and Kučera).

    python benchmarks/english.py NLTK_DATA/corpora/brown

Its tags are taken off, and its fifteen genres are put in folders named for the four groups.
"""

import re
import sys
import tempfile
from pathlib import Path

import corpora

GROUPS = {"press": "abc", "general_prose": "defgh", "learned": "j", "fiction": "klmnpr"}


def untagged(tagged):
    paragraphs = (
        " ".join(word.rpartition("/")[0] for word in part.split())
        for part in tagged.split("\n\n\n")
    )
    text = "\n".join(filter(None, paragraphs)).replace("`` ", "“").replace(" ''", "”")
    return re.sub(r" ([.,;:?!)])(?: \1)?", r"\1", text).replace("( ", "(")


def main(scratch):
    for group, genres in GROUPS.items():
        (scratch / "in" / group).mkdir(parents=True)
        for path in Path(sys.argv[1]).glob(f"c[{genres}][0-9][0-9]"):
            (scratch / "in" / group / f"{path.name}.txt").write_text(untagged(path.read_text()))
    draft = corpora.init_recipe(scratch / "in")
    print(draft.language, draft.design)
    corpora.build_corpus(draft.path, scratch / "out")
    audit = corpora.audit_corpus(scratch / "out", recount=True)
    print(audit.passed, audit.summary, audit.profile.key_words, sep="\n")
    print(corpora.build_corpus(draft.path, scratch / "out").manifest.changes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
