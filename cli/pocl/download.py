"""Downloads conda-forge's PoCL into a folder."""

from __future__ import annotations

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


def main() -> None:
    channel, prefix = sys.argv[1], Path(sys.argv[2])
    try:
        with tempfile.TemporaryDirectory(dir=prefix) as cache:
            asyncio.run(_download(channel, prefix, Path(cache)))
    except Exception as error:
        # py-rattler's exceptions have no base class of their own.
        sys.exit(str(error))


async def _download(channel: str, prefix: Path, cache: Path) -> None:
    print(f"Looking for PoCL in {channel}.", flush=True)
    # PoCL runs `ld` on every kernel, and a machine without a compiler has none.
    specs = ["pocl-cpu>=7", f"ld_impl_{rattler.Subdir.current()}"]
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Downloading {len(records)} packages, {megabytes:.0f} MB.", flush=True)
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)
