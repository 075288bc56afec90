"""`permbench board`: tuning, running and publishing what the declared board lacks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from permbench.board.literature.claims import LACKING
from permbench.board.loading import read_rows, run_folders
from permbench.board.validation import record_faults
from permbench.errors import PermbenchError
from permbench.plugins import tuned
from permbench.records import USUAL_SHARE, USUAL_TRIALS, Record, specs
from permbench.records.store import Store, file_name, read_folder
from permbench.records.timings import read_timings, write_timings
from permbench.report.formats import write_file
from permbench.report.regenerate import regenerate
from permbench.running.execution import ExecutionOptions, execute
from permbench.running.execution.interrupts import interruptible
from permbench.running.execution.progress import counted, duration
from permbench.running.tuning.search import Search, plan_search
from permbench.text import say
from permbench.upkeep.declared import Cell, Entry, Want, read_entries
from permbench.upkeep.packs import read_whole, replace_records
from permbench.upkeep.timing import time_rows

_WORDS = {Want.RECORDS: "not run", Want.TUNING: "untuned", Want.MEASURES: "without some measures"}


@dataclass(frozen=True)
class Filled:
    entry: Entry
    cell: Cell
    #: The best that are at hand, and what they leave wanting.
    records: list[Record]
    want: Want

    @property
    def reusable(self) -> list[Record]:
        """A cell that lacks only some seeds keeps the others, if today's code made them."""
        inputs = {job.info.key: job.info.inputs for job in self.cell.jobs}
        same = [one for one in self.records if one.job.inputs == inputs[one.job.key]]
        return same if self.want is Want.RECORDS else []


class Upkeep:
    """The board in `root`. Jobs run in `work`, where they resume; `adopt` are other runs."""

    def __init__(self, root: Path, work: Path, adopt: Sequence[Path] = ()) -> None:
        if Path(tuned.FILE_NAME).exists():
            raise PermbenchError(
                f"./{tuned.FILE_NAME} would override the settings that ship with the methods. "
                "Move it away first."
            )
        self._root, self._work, self._entries = root, work, read_entries(root)
        self._adopted = [_sound(run) for folder in adopt for run in run_folders(folder)]
        self._look()

    @property
    def lacking(self) -> list[Filled]:
        return [one for one in self.filled if one.want]

    def changes(self) -> str:
        before = self._published
        after = {record.job.key: record for one in self.filled for record in one.records}
        new = sum(before.get(key) != record for key, record in after.items())
        gone = len(before.keys() - after.keys())
        return (
            f"{counted(new, 'record')} to add or replace; {gone:,} invalid or undeclared to retire."
        )

    def forecast(self, chosen: Callable[[Filled], bool], *, tune: bool) -> list[str]:
        """What `fill` would do, with rough times on one core."""
        lines, total = [], 0.0
        for words, group in _grouped(list(filter(chosen, self.lacking))):
            done = {record.job.key for one in group for record in one.reusable}
            jobs = [job for one in group for job in one.cell.jobs if job.info.key not in done]
            jobs += [job for search in self._searches(group) for job in search.jobs] if tune else []
            seconds = sum(job.cpu_seconds for job in jobs)
            lines.append(f"{words} About {duration(seconds)}.")
            total += seconds
        return [*lines, f"In all, about {duration(total)} on one core."] if lines else []

    def fill(
        self, chosen: Callable[[Filled], bool], options: ExecutionOptions, *, tune: bool
    ) -> None:
        """Entry by entry, so that what is declared first is finished first."""
        wanted = {one.cell.info.key for one in filter(chosen, self.lacking)}
        entries = [
            e for e in self._entries if any(o.entry is e and chosen(o) for o in self.lacking)
        ]

        def pending(entry: Entry) -> list[Filled]:
            return [o for o in self._survey([entry]) if o.want and o.cell.info.key in wanted]

        try:
            for entry in entries:
                for search in self._searches(pending(entry)) if tune else ():
                    _ship(search, options)
                if cells := pending(entry):
                    _run(cells, Store(self._work / entry.profile.name), options)
        finally:  # whole cells are worth publishing, even if the rest was stopped
            if entries:
                self._look()
            self._publish()

    def time(self) -> None:
        """The timing pass. Times from other hardware are all taken again."""
        try:
            with interruptible():
                for folder in run_folders(self._root):
                    time_rows(read_rows([folder], "published")[0], folder)
        finally:
            self._look()
            self._publish()

    @property
    def untimed(self) -> int:
        """The cells that the latest timing pass, or one on its hardware, has not timed."""
        timings = {
            k: v for name in self._profiles for k, v in read_timings(self._root / name).items()
        }
        latest = max(timings.values(), key=lambda one: one.finished, default=None)
        alike = {key for key, one in timings.items() if latest and one.machine == latest.machine}
        ran = (one.records[0] for one in self.filled if one.records)
        return sum(record.status == "ok" and record.job.revision not in alike for record in ran)

    def lacking_text(self) -> str:
        lines = [f"- {words}\n" for words, _ in _grouped(self.lacking)]
        lines += [f"- The timing pass: {counted(self.untimed, 'cell')}.\n"] if self.untimed else []
        heading = "# What the board lacks\n\nWritten by `permbench board`.\n\n"
        return heading + "".join(lines or ["Nothing.\n"])

    @property
    def _profiles(self) -> set[str]:
        return {entry.profile.name for entry in self._entries}

    @property
    def _published(self) -> dict[str, Record]:
        return {one.job.key: one for some in self._stored.values() for one in some.values()}

    def _look(self) -> None:
        """Again after long work, in which a pull or another command may have published."""
        self._stored = self._read_stored()
        self.filled = self._survey(self._entries)

    def _read_stored(self) -> dict[str, dict[Path, Record]]:
        return {path.parent.name: read_whole(path.parent) for path in self._root.glob("*/records")}

    def _survey(self, entries: Sequence[Entry]) -> list[Filled]:
        published = self._published
        ran = [_sound(self._work / name) for name in {entry.profile.name for entry in entries}]
        given: dict[str, set[str]] = defaultdict(set)
        for record in published.values():
            given[record.job.method.label].update(record.metrics)
        found: dict[str, Filled] = {}
        for entry in entries:
            for cell in entry.cells():
                # Where they are as good, the published records stay.
                offers = [cell.filled_from(some) for some in (published, *ran, *self._adopted)]
                want = partial(cell.want, elsewhere=given[cell.info.method.label])
                best = min(offers, key=want)
                found.setdefault(cell.info.key, Filled(entry, cell, best, want(best)))
        return list(found.values())

    def _searches(self, filled: Sequence[Filled]) -> Iterator[Search]:
        untuned = defaultdict(list)
        for one in filled:
            if one.cell.info.tuned is False and not one.cell.jobs[0].skip:
                job = one.cell.info  # rows that share a training share its settings
                untuned[specs.without(job.method.label, *job.predict_only)].append(one)
        for method, group in untuned.items():
            tasks = list(dict.fromkeys(one.cell.info.task.label for one in group))
            profile = group[0].entry.profile
            out = self._work / "tuning" / profile.name
            yield plan_search(tasks, [method], profile, USUAL_TRIALS, USUAL_SHARE, out)

    def _publish(self) -> None:
        wanted: dict[str, dict[str, Record]] = {name: {} for name in self._stored}
        for record in (record for one in self.filled for record in one.records):
            wanted.setdefault(record.job.profile, {})[record.job.key] = record
        say([self.changes()])
        for name, records in wanted.items():
            stored = self._stored.get(name, {})
            replace_records(self._root / name, stored, records, self._work / "retired")
            revisions = {record.job.revision for record in records.values()}
            if (timings := read_timings(self._root / name)).keys() - revisions:
                write_timings(
                    self._root / name, {k: timings[k] for k in revisions & timings.keys()}
                )
        self._stored = self._read_stored()
        write_file(self._root / LACKING, self.lacking_text().encode())
        if any(wanted.values()):
            regenerate(self._root)


def _run(cells: Sequence[Filled], store: Store, options: ExecutionOptions) -> None:
    for record in (record for one in cells for record in one.reusable):
        if not store.fresh(record.job):
            store.save(record)
    execute([job for one in cells for job in one.cell.jobs], store.folder, options)


def _ship(search: Search, options: ExecutionOptions) -> None:
    """The settings go beside the method, where every later run finds them."""
    source = search.studies[0].trial.method.found.source
    if entries := search.run(options).entries:
        tuned.update(tuned.places(source)[-1], entries)
        Path(tuned.FILE_NAME).unlink()


def _sound(folder: Path) -> dict[str, Record]:
    """A run's records by key, less any that failed or that `validate` would refuse."""
    contents, sound = read_folder(folder), {}
    say(contents.problems)
    for path, record in contents.records.items():
        if faults := list(record_faults(record, file_name(record))):
            say([f"{path} is left out: it {faults[0]}."])
        elif record.status != "failed":
            sound[record.job.key] = record
    return sound


def _grouped(lacking: Sequence[Filled]) -> Iterator[tuple[str, list[Filled]]]:
    """One sentence for the cells of a suite that lack the same."""
    groups = defaultdict(list)
    for one in lacking:
        groups[one.cell.info.profile, one.cell.suite, one.want].append(one)
    for (profile, suite, want), group in groups.items():
        methods = ", ".join(dict.fromkeys(one.cell.info.method.label for one in group))
        tasks = list(dict.fromkeys(one.cell.info.task.label for one in group))
        where = ", ".join(tasks) if len(tasks) < 3 else f"{len(tasks)} tasks"
        cells = counted(len(group), "cell")
        yield f"Profile {profile}, {suite}: {cells} {_WORDS[want]} ({methods}; on {where}).", group
