"""Prints where the time of each stage went, from the logs in a run folder.

Usage: stage_times.py RUN_FOLDER

docs/testing.md defines the columns. Every time is read from the host's clock.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Span = tuple[float, float]

STAGES = ("manage", "inspect", "provide", "deploy", "undeploy")
COLUMNS = ("Total", "Before", "Boot", "Agent", "Gaps", "After")
# Ferric's wording, then Ironic's.
TRANSITION = re.compile(r'provision state changed .* to=(\S+)|moved to provision state "(.+?)"')
TIMESTAMP = re.compile(r"[\d-]+[T ][\d:.]+")
FIRST_WORD = re.compile(r"/v1/(heartbeat|continue_inspection)")


def stages(log: str) -> Iterator[Span]:
    """From the first change of state in each stage to its last."""
    start = None
    for line in log.splitlines():
        change, stamp = TRANSITION.search(line), TIMESTAMP.match(line)
        if not (change and stamp):
            continue
        time = datetime.fromisoformat(stamp[0]).replace(tzinfo=UTC).timestamp()
        if start is None:
            start = time
        elif (change[1] or change[2]) in ("manageable", "available", "active"):
            yield start, time
            start = None


def covered(spans: Iterable[Span]) -> float:
    """The length of the union."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


def row(stage: Span, power_ons: list[float], trace: list[dict[str, Any]]) -> list[float | None]:
    start, end = stage
    on = min(time for time in power_ons if time > start)
    events = [event for event in trace if on < event["time"] < end]
    up = min(e["time"] for e in events if e["event"] == "sending" and FIRST_WORD.search(e["url"]))
    calls = [e for e in events if e["event"] == "served"]
    if not calls:
        return [end - start, on - start, up - on, None, None, end - up]
    last = calls[-1]["time"]
    # A command runs in the background, or else inside the POST that asks for it.
    work = [e for e in events if e["event"] == "ran"] + [e for e in calls if e["method"] == "POST"]
    agent = covered((e["time"] - e["took"], min(e["time"], last)) for e in work)
    return [end - start, on - start, up - on, agent, last - up - agent, end - last]


def main(run: Path) -> None:
    trace = [json.loads(line) for line in (run / "trace.jsonl").read_text().splitlines()]
    power = [line.split() for line in (run / "power.log").read_text().splitlines()]
    power_ons = [float(words[0]) for words in power if words[1] == "on"]
    spans = stages((run / "service.log").read_text())
    print(f"| {'Stage':8} |", *(f"{column:>6} |" for column in COLUMNS))
    print("|----------|" + "-------:|" * len(COLUMNS))
    for name, (start, end) in zip(STAGES, spans, strict=True):
        cells = (
            [end - start, *[None] * 5] if name == "manage" else row((start, end), power_ons, trace)
        )
        print(f"| {name:8} |", *(f"{'' if c is None else f'{c:.1f}':>6} |" for c in cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
