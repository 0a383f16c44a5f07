"""Makes a corpus of any size on little disk, for tests and benchmarks."""

import os
from pathlib import Path

from msgspec.structs import replace

from bitmill.corpus.manifest import MANIFEST, Manifest, read_stored, to_json


def repeat_shard(folder: Path, copies: int) -> None:
    """Give a corpus of one shard that many, all of which are links to the same files."""
    manifest = read_stored(folder / MANIFEST, Manifest)
    (shard,) = manifest.shards
    shards = [shard]
    for number in range(1, copies):
        name = f"{shard.name[:-6]}{number:06}"
        files, sidecars = (
            [replace(file, name=file.name.replace(shard.name, name)) for file in group]
            for group in (shard.files, shard.sidecars)
        )
        shards.append(replace(shard, name=name, files=files, sidecars=sidecars))
        for old, new in zip(shard.all_files, shards[-1].all_files, strict=True):
            os.link(folder / old.name, folder / new.name)
    totals = {"documents": copies * shard.documents, "tokens": copies * shard.tokens}
    (folder / MANIFEST).write_bytes(to_json(replace(manifest, shards=shards, **totals)))
