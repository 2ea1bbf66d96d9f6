"""Compiles many programs on all cores, and keeps the results on disk."""

import concurrent.futures
import dataclasses
import gzip
import hashlib
import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from bench.compilers.places import TOOLS
from bench.compilers.toolchain import Listing, Program, Toolchain

_FOLDER = TOOLS / "listings"
# A batch shares the start of a driver, and is what an interruption loses.
_BATCH = 16


def compile_all(toolchain: Toolchain, programs: Iterable[Program]) -> dict[Program, Listing]:
    files = {
        program: _FOLDER / hashlib.sha256(f"{toolchain.identity}{program}".encode()).hexdigest()
        for program in dict.fromkeys(programs)
    }
    listings = {
        program: Listing(**json.loads(gzip.decompress(file.read_bytes())))
        for program, file in files.items()
        if file.exists()
    }

    def compile_batch(batch: list[Program]) -> None:
        with tempfile.TemporaryDirectory(dir=_FOLDER) as work:
            for program, listing in zip(batch, toolchain.compile(batch, Path(work)), strict=True):
                listings[program] = listing
                # A refusal may be the machine's doing, such as a full disk.
                if listing.accepted:
                    draft = Path(work, "listing")
                    text = json.dumps(dataclasses.asdict(listing))
                    draft.write_bytes(gzip.compress(text.encode()))
                    draft.replace(files[program])

    missing = [program for program in files if program not in listings]
    _FOLDER.mkdir(exist_ok=True)
    pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        batches = [missing[i : i + _BATCH] for i in range(0, len(missing), _BATCH)]
        list(pool.map(compile_batch, batches))
    finally:
        pool.shutdown(cancel_futures=True)
    return listings
