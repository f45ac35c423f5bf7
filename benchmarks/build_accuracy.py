"""What the build keeps, rejects and finds on real text, each against an independent reference.

    python benchmarks/build_accuracy.py [--no-peer]

The peer's verdicts take about eight minutes the first time, and are then cached.
"""

import json
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl
from italian import CACHE, data_folder, recipe, records
from timing import cost, lid_model, peer_python
from tokenizers import Tokenizer

import corpora


def build(settings, out, **options):
    corpora.build_corpus(corpora.Recipe.parse(settings), out, **options)
    return pl.read_parquet(out / "ledger")


def share_errors(out, design):
    """Points between each share and the design, counted by `tokenizers` from the text."""
    tokenizer, tokens = Tokenizer.from_file(str(out / "tokenizer.json")), Counter()
    for rows in pl.read_parquet(out / "data").iter_slices(500):
        encodings = tokenizer.encode_batch_fast(rows["text"].to_list(), add_special_tokens=False)
        for section, repeats, encoding in zip(
            rows["section"], rows["repeats"], encodings, strict=True
        ):
            tokens[section] += repeats * len(encoding)
    return {name: 100 * tokens[name] / tokens.total() - share for name, share in design.items()}


def bytes_kept(ledger):
    """Each section's share of bytes that passed the filters, without the OCR sources."""
    filtered = (pl.col("outcome") == "rejected") & (pl.col("reason") != "heldout_overlap")
    kept = pl.col("bytes").filter(~filtered).sum() / pl.col("bytes").sum()
    own = ledger.filter(~pl.col("source_file").str.starts_with("ocr-"))
    return dict(own.group_by("section").agg(kept).sort("section").rows())


def shingles(text):
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + 5]) for at in range(max(len(words) - 4, 1))}


def jaccard(left, right):
    left, right = shingles(left), shingles(right)
    return len(left & right) / len(left | right)


def altered(text, chooser):
    """A copy with words replaced, an end cut off, or a header added."""
    words, amount = text.split(" "), chooser.uniform(0, 0.5)
    how = chooser.randrange(3)
    if how == 0:
        for at in chooser.sample(range(len(words)), int(len(words) * amount / 8)):
            words[at] = chooser.choice(words)
    elif how == 1:
        del words[int(len(words) * (1 - amount)) :]
    else:
        words[:0] = chooser.choices(words, k=int(len(words) * amount))
    return " ".join(words)


def duplicates(italian, scratch, tokenizer):
    """Plants altered copies. Returns their similarity and fate, and that of all removed pairs."""
    texts = [row["text"] for path in sorted(italian.rglob("*.zst")) for row in records(path)]
    chooser = random.Random(0)
    originals = chooser.sample([text for text in texts if 300 < len(text) < 50_000], 5000)
    copies = [altered(text, chooser) for text in originals]
    sources = []
    for name, own in (("real", texts), ("planted", copies)):
        path = scratch / f"{name}.jsonl"
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in own))
        sources.append({"name": name, "path": str(path), "kind": "edited", "filters": "none"})
    settings = {"language": "it", "design": "natural", "heldout": 0, "tokenizer": tokenizer}
    ledger = build(settings | {"sources": sources}, scratch / "planted")
    text_of = dict(
        zip(
            ledger.sort(pl.col("source") == "planted", "source_row")["id"],
            texts + copies,
            strict=True,
        )
    )
    found = ledger.filter(source="planted").sort("source_row")["outcome"] == "duplicate"
    planted = list(zip(map(jaccard, originals, copies), found, strict=True))
    pairs = ledger.filter(outcome="duplicate").select("id", "duplicate_of").rows()
    return planted, [jaccard(text_of[lost], text_of[survivor]) for lost, survivor in pairs]


def agreement(folder, scratch, tokenizer):
    """Counts of (the peer's reason, ours), where None means kept."""
    verdicts = CACHE / f"verdicts-{folder.name}.jsonl"
    if not verdicts.exists():
        script, partial = Path(__file__).with_name("stock_datatrove.py"), scratch / "verdicts"
        cost(peer_python(), script, "verdicts", folder, partial, lid_model())
        verdicts.write_bytes(partial.read_bytes())
    settings = {
        "language": {"code": "it", "model": str(lid_model())},
        "design": "natural",
        "heldout": 0,
        "tokenizer": tokenizer,
        "sources": [{"name": "all", "path": str(folder), "kind": "web"}],
    }
    ledger = build(settings, scratch / folder.name).sort("source_file", "source_row")
    ours = ledger.select(pl.when(outcome="rejected").then("reason")).to_series()
    theirs = records(verdicts)
    assert [row["id"] for row in theirs] == ledger["source_id"].to_list()
    return Counter(zip((row["reason"] for row in theirs), ours, strict=True))


def print_agreement(name, counts):
    both = Counter()
    for (theirs, ours), number in counts.items():
        both[theirs is None, ours is None] += number
    kept, rejected = both[True, True] + both[True, False], both[False, False] + both[False, True]
    print(
        f"{name}: keeps {both[True, True] / kept:.1%} of the peer's {kept:,} kept, rejects "
        f"{both[False, False] / rejected:.1%} of its {rejected:,} rejected (targets 90%)"
    )


def main(scratch):
    italian = data_folder() / "italian"
    ledger = build(recipe(italian), scratch / "two", workers=2)
    same = build(recipe(italian), scratch / "one", workers=1).equals(ledger)
    inputs = sum(len(records(path)) for path in italian.rglob("*.zst"))
    print(f"{len(ledger):,} ledger rows for {inputs:,} documents; the same with one worker: {same}")
    errors = share_errors(scratch / "two", corpora.Recipe.parse(recipe(italian)).design)
    print(f"largest share error: {max(map(abs, errors.values())):.4f} points (target 0.1)")
    kept = ", ".join(f"{name} {share:.2%}" for name, share in bytes_kept(ledger).items())
    print(f"bytes that `edited` keeps (target 97%): {kept}")

    tokenizer = str(scratch / "two" / "tokenizer.json")
    planted, removed = duplicates(italian, scratch, tokenizer)
    near = [found for similarity, found in planted if similarity >= 0.85]
    print(f"planted copies at 0.85 or more: {sum(near):,} of {len(near):,} found (target 98%)")
    print(f"removed under 0.6: {sum(s < 0.6 for s in removed)} of {len(removed):,} (target 0.1%)")

    if "--no-peer" not in sys.argv:
        counts = {n: agreement(data_folder() / n, scratch, tokenizer) for n in ("web", "italian")}
        counts["both"] = counts["web"] + counts["italian"]
        for name, own in counts.items():
            print_agreement(name, own)
        differing = {pair: n for pair, n in counts["both"].most_common() if pair.count(None) == 1}
        print("differences, as (the peer's reason, ours):", differing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
