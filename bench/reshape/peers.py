"""Removes near duplicates with another tool: `peers.py TOOL FILE`, where each line of FILE has a `text`."""

import json
import resource
import sys
from collections.abc import Iterable, Iterator
from functools import partial

# A row that was removed, and the row that stays for it.
Match = tuple[int, int]


def trigrams(text: str) -> list[str]:
    lowered = text.lower()
    return [lowered[start : start + 3] for start in range(len(lowered) - 2)]


def with_rensa(texts: Iterable[str]) -> Iterator[Match]:
    from rensa import RMinHash, RMinHashLSH

    index = RMinHashLSH(threshold=0.6, num_perm=128, num_bands=32)
    kept = {}
    for row, text in enumerate(texts):
        sketch = RMinHash(num_perm=128, seed=1)
        sketch.update(trigrams(text))
        match = next((other for other in index.query(sketch) if sketch.jaccard(kept[other]) >= 0.6), None)
        if match is not None:
            yield row, match
        else:
            index.insert(row, sketch)
            kept[row] = sketch


def with_text_dedup(
    texts: Iterable[str], ngram: int, threshold: float, bands: tuple[int, int] | None
) -> Iterator[Match]:
    """Its own hashing, and its rule: rows that share a band are one cluster, of which the first stays."""
    import numpy as np
    from text_dedup.minhash import embed_func
    from text_dedup.utils import UnionFind, optimal_param, xxh3_32hash

    permutations = 200 if bands else 240
    count, width = bands or optimal_param(threshold, permutations)
    prime = np.uint64((1 << 61) - 1)
    random = np.random.RandomState(42)
    embed = partial(
        embed_func,
        num_perm=permutations,
        ngram_size=ngram,
        min_length=0,
        hashranges=[(band * width, (band + 1) * width) for band in range(count)],
        permutations=tuple(random.randint(least, prime, size=permutations, dtype=np.uint64) for least in (1, 0)),
        hash_func=xxh3_32hash,
        dtype=np.uint64,
        max_hash=np.uint32((1 << 32) - 1),
        modulo_prime=prime,
    )
    clusters, first, rows = UnionFind(), {}, 0
    for row, text in enumerate(texts):
        signatures = next(value for value in embed(text, row).values() if isinstance(value, list))
        for key in enumerate(signatures):
            clusters.union(row, first.setdefault(key, row))
        rows += 1
    kept = {}
    matches = ((row, kept.setdefault(clusters.find(row), row)) for row in range(rows))
    yield from ((row, match) for row, match in matches if row != match)


TOOLS = {
    "rensa": with_rensa,
    "text-dedup-tuned": partial(with_text_dedup, ngram=2, threshold=0.5, bands=(50, 4)),
    "text-dedup-sample": partial(with_text_dedup, ngram=5, threshold=0.7, bands=None),
}

with open(sys.argv[2], encoding="utf-8") as lines:
    matches = list(TOOLS[sys.argv[1]](json.loads(line)["text"] for line in lines))
usage = resource.getrusage(resource.RUSAGE_SELF)
json.dump(
    {"matches": matches, "cpuSeconds": usage.ru_utime + usage.ru_stime, "megabytes": usage.ru_maxrss / 1024}, sys.stdout
)
