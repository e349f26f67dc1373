"""The memes that the benchmarks use, and a record of how a run was made."""

import argparse
import csv
import random
import re
import sys
from pathlib import Path

from memesift_core.hardware import cores
from memesift_core.settings import load_settings

# Memotion is left out: its pictures are thumbnails.
CAPTIONED = ("metmeme", "harm_c", "multioff")


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--data", type=Path, default=Path("../shared/data"))
    result.add_argument("--seed", type=int, default=1)
    return result


def rows(data: Path, name: str) -> list[dict]:
    with (data / name / "labels.csv").open(encoding="utf-8", newline="") as file:
        return [row | {"image": data / name / row["image"]} for row in csv.DictReader(file)]


def captions(data: Path) -> list[dict]:
    """Read the captions that people have written on the blank templates."""
    with (data / "templates/captions.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def sample(data: Path, names: tuple[str, ...], count: int, seed: int) -> list[dict]:
    """Sample the same number of memes from each set, shuffled, with no two files alike."""
    rng = random.Random(seed)
    chosen = []
    for name in names:
        distinct = {row["image"].read_bytes(): row | {"set": name} for row in rows(data, name)}
        chosen += rng.sample(list(distinct.values()), count // len(names))
    return rng.sample(chosen, len(chosen))


def print_conditions(options: argparse.Namespace) -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{processor[1] if processor else 'unknown processor'}, {cores()} cores, "
        f"{load_settings().precision}, seed {options.seed}: "
        f"python -m benchmarks.{Path(sys.argv[0]).stem} {' '.join(sys.argv[1:])}",
        flush=True,
    )
