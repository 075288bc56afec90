"""Compares the working tree with a base commit on the asv suite.

Exits with 1 if a benchmark is slower or broken, and with 2 if no comparison was possible. With no
earlier commit, it only checks that each benchmark runs.

The working tree's suite runs on both sides, each from a copy under .asv/gate/, so editing a
benchmark is not taken for a change in speed. One that the base cannot run is `new`. The sides take
turns on one core, a few milliseconds at a time, since a shared machine's speed drifts within the
whole passes of `asv continuous`. The ratio is the median over these pairs, in CPU time. One above
1.1, or that looks faster, is measured again in fresh processes, for up to five rounds.

Slowdowns under a fifth pass, and so do several in separate changes: asv's history shows those. A
slower function shows only in a benchmark that it dominates. Waiting, subprocesses, GPUs and
upgrades of libraries are not measured.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from benchmarks.gate import GateError, history, measuring, snapshot, verdicts
from benchmarks.gate.side import Failure, Side
from benchmarks.gate.verdicts import Result

SUITE = Path(__file__).resolve().parent
ROOT = SUITE.parent
COPIES = ROOT / ".asv" / "gate"
MOST_ROUNDS = 5


def compare(wanted: str | None, selected: Sequence[str], accepted: Sequence[str]) -> list[Result]:
    commit = history.find_base(ROOT, wanted)
    if commit:
        print(f"Comparing the working tree with {history.describe(ROOT, commit)}.", flush=True)
        accepted = [*accepted, *history.accepted_since(ROOT, commit)]
    else:
        print("Git has no earlier commit here, so the benchmarks are run but not compared.")
    measuring.prepare()
    head, base = _sides(commit)
    cases = [case for case in measuring.discover(head) if verdicts.matches(case, selected)]
    if not cases:
        raise GateError(f"No benchmark matches {' or '.join(selected)}. Try '*part of a name*'.")

    results = {case: Result(case, [], verdicts.matches(case, accepted)) for case in cases}
    for number in range(1, MOST_ROUNDS + 1):
        print(f"Round {number}: measuring {len(cases)} of {len(results)}.", flush=True)
        for case, measurement in measuring.measure(cases, head, base, effort=min(number, 2)):
            results[case] = replace(results[case], rounds=[*results[case].rounds, measurement])
        if not (cases := [case for case in cases if results[case].suspect]):
            break
    return list(results.values())


def _sides(commit: str | None) -> tuple[Side, Side | None]:
    trees = {"head": snapshot.working_files(ROOT)}
    if commit:
        trees["base"] = history.files_at(ROOT, commit)
    names = frozenset(
        name
        for files in trees.values()
        for name in snapshot.packages(files.get("pyproject.toml", b""))
    )
    for name, files in trees.items():
        snapshot.install(files, COPIES / name)
    head, base = (Side(SUITE, COPIES / name, names) for name in ("head", "base"))
    return head, base if commit else None


def explain(results: Sequence[Result]) -> None:
    print(f"\n{verdicts.table(results)}\n")
    at_base = Counter(
        base.reason
        for result in results
        if result.verdict == "new" and isinstance(base := result.rounds[0].base, Failure)
    )
    for reason, count in at_base.items():
        print(f"{count} new, and not compared, as the base cannot run them: {reason}")
    shown = set()
    for result in results:
        if failure := result.failure:
            details = "" if failure.reason in shown else failure.details
            print(f"{details}{result.case.label} is broken: {failure.reason}")
            shown.add(failure.reason)
    if slower := [result.case.label for result in results if result.verdict == "SLOWER"]:
        print("If the slowdown is meant, say why in a commit message and end it with:")
        print("\n".join(f"  Accept-slowdown: {label}" for label in slower))


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.compare",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--base", metavar="REF", help="by default where HEAD left origin/main, or else HEAD~1"
    )
    for flag, meaning in (("--bench", "run only these"), ("--accept", "let these be slower")):
        parser.add_argument(flag, action="append", metavar="PATTERN", help=f"{meaning}; * is wild")
    options, started = parser.parse_args(), time.monotonic()
    COPIES.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(COPIES / "lock"):
            results = compare(options.base, options.bench or ["*"], options.accept or [])
    except GateError as error:
        print(error, file=sys.stderr)
        return 2
    explain(results)
    counts = Counter(result.verdict for result in results)
    failed = any(counts[verdict] for verdict in verdicts.FAILING)
    summary = ", ".join(f"{count} {verdict.lower()}" for verdict, count in counts.most_common())
    print(f"{'Failed' if failed else 'Passed'} in {time.monotonic() - started:.0f} s: {summary}.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
