"""What a document is compared by: its MinHash signature, and fingerprints of its passages."""

import numpy as np

from corpora.compiled import Array, compiled, inlined

SHINGLE_WORDS = 5
SIGNATURE_SIZE = 112
# Texts that share PASSAGE_WORDS + WINNOWING - 1 words in a row are sure to share a fingerprint.
PASSAGE_WORDS, WINNOWING = 25, 26
_BASE = np.uint64(0xD6E8FEB86659FD93)


def _permutations() -> Array:
    """The multipliers and addends of datasketch's `affine32` scheme, for its default seed."""
    generator = np.random.RandomState(1)
    multipliers = generator.randint(0, 1 << 31, SIGNATURE_SIZE, np.uint32) * 2 + 1
    return np.stack([multipliers, generator.randint(0, 1 << 32, SIGNATURE_SIZE, np.uint32)])


PERMUTATIONS = _permutations()


@inlined
def run_hash(words: Array, start: int, stop: int) -> np.uint64:
    digest = np.uint64(0)
    for index in range(start, stop):
        digest = (digest + words[np.uint64(index)]) * _BASE
    return digest


@compiled
def shingle_hashes(words: Array) -> Array:
    """A 32-bit hash of each run of five words; a shorter text is one run."""
    if len(words) < SHINGLE_WORDS:
        return np.full(1, run_hash(words, 0, len(words)) >> np.uint64(32), np.uint32)
    shingles = np.empty(len(words) - SHINGLE_WORDS + 1, np.uint32)
    for start in range(len(shingles)):
        shingles[start] = run_hash(words, start, start + SHINGLE_WORDS) >> np.uint64(32)
    return shingles


@inlined
def _murmur_finish(value: np.uint32) -> np.uint32:
    value = np.uint32((value ^ value >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    value = np.uint32((value ^ value >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return np.uint32(value ^ value >> np.uint32(16))


@compiled
def sign(words: Array, permutations: Array, signature: Array) -> None:
    """Fill `signature` with what `datasketch.MinHash` gives for the words' shingle hashes."""
    shingles = shingle_hashes(words)
    for index in range(len(shingles)):
        shingles[index] = _murmur_finish(shingles[index])
    for position in range(SIGNATURE_SIZE):
        multiplier, addend = permutations[0, position], permutations[1, position]
        lowest = np.uint32(0xFFFFFFFF)
        for index in range(len(shingles)):
            lowest = min(lowest, np.uint32(multiplier * shingles[index] + addend))
        signature[position] = lowest


@compiled
def fingerprint_passages(words: Array, out: Array, filled: int) -> int:
    """Append the lowest hash of each window of passages (winnowing). Returns the new length."""
    count = len(words) - PASSAGE_WORDS + 1
    if count < 1:
        return filled
    hashes = np.empty(count, np.uint64)
    hashes[0], oldest_weight = run_hash(words, 0, PASSAGE_WORDS), np.uint64(1)
    for _ in range(PASSAGE_WORDS):
        oldest_weight *= _BASE
    for start in range(1, count):
        rest = hashes[start - 1] - words[start - 1] * oldest_weight
        hashes[start] = (rest + words[start + PASSAGE_WORDS - 1]) * _BASE
    window, lowest, first = min(WINNOWING, count), -1, filled
    for last in range(window - 1, count):
        if lowest <= last - window:
            lowest = last
            for index in range(last - 1, last - window, -1):
                lowest = index if hashes[index] < hashes[lowest] else lowest
        elif hashes[last] < hashes[lowest]:
            lowest = last
        else:
            continue
        if (filled == first or out[filled - 1] != hashes[lowest]) and filled < len(out):
            out[filled] = hashes[lowest]
            filled += 1
    return filled
