"""From an experiment to its results."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from p2pnb.errors import InputError, naming
from p2pnb.lab.csv_text import csv_bytes
from p2pnb.lab.experiment import Experiment, Given, load_experiment
from p2pnb.lab.experiment.check import Size, check_points
from p2pnb.lab.folder import REPORT, RUNS_CSV, Folder, Manifest, claim
from p2pnb.lab.identity import Identities, identify, versions
from p2pnb.lab.plots import draw_all
from p2pnb.lab.record import simulate
from p2pnb.lab.results import Results
from p2pnb.lab.workers import Play, Played, Work, check_workers, play_all

_COLUMNS = (
    *("protocol", "learner", "peers", "sites", "status", "contributors"),
    *("exchanges", "messages", "hops", "bytes", "time_ms", "rows_exposed", "detail"),
)


def run(
    experiment: Given,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    live: bool = False,
    overwrite: bool = False,
    plots: bool = True,
) -> Results:
    """Run every point of an experiment, given as a TOML file or a dict. Files are written only to `out`.

    `overrides` sets dotted keys. `jobs` processes share the runs, by default one a core, or else the
    workers of the Dask `scheduler` do. With `live` the sites are local processes on emulated links.
    `overwrite` replaces whatever results `out` holds. Without `plots` there are no plots and no report.
    """
    runner = runner_for(load_experiment(experiment, overrides), jobs, scheduler, live)
    results = runner.in_memory() if out is None else runner.into(Path(out), overwrite, plots)
    runner.raise_first_error()
    return results


def runner_for(experiment: Experiment, jobs: int | None, scheduler: str | None, live: bool) -> "Runner":
    if not live:
        return Runner(experiment, simulate, jobs, scheduler)
    from p2pnb.lab.live.play import play_live

    if scheduler or jobs not in (None, 1):
        raise InputError("--live times one run at a time on this machine: drop --jobs and --scheduler")
    return Runner(experiment, play_live, jobs=1)


@dataclass
class Runner:
    """One pass over an experiment. An error that stops a run is kept until the others are done."""

    experiment: Experiment
    play: Play = simulate
    jobs: int | None = None
    scheduler: str | None = None
    on_progress: Callable[[int], None] = lambda finished: None
    finished: dict[int, Played] = field(default_factory=dict, init=False)
    """Without their files."""
    reused: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        check_workers(self.jobs, self.scheduler, self.experiment.own_protocols)

    def in_memory(self) -> Results:
        files: dict[str, bytes] = {}

        def hold(played: Played) -> None:
            files.update({f"runs/{played.number}/{name}": data for name, data in played.files.items()})

        # A lone run is its own check, as there is nothing to lose.
        size, manifest = self._check() if len(self.experiment.runs) > 1 else Size(), self._manifest()
        files[RUNS_CSV] = self._play_missing(size, manifest, hold)
        return Results.in_memory(self.experiment, manifest, files)

    def into(self, out: Path, overwrite: bool = False, plots: bool = True) -> Results:
        def save(played: Played) -> None:
            identities.check_unchanged(played.number)
            folder.save(played)

        size, manifest = self._check(), self._manifest()
        identities = self._identify(manifest, out)
        with claim(out, manifest, overwrite) as folder:
            self.finished = {n: Played(n, kept.row, {}, kept.wall_s) for n, kept in folder.reused.items()}
            self.reused = len(self.finished)
            self._finish(folder, self._play_missing(size, manifest, save), plots)
            return Results(out, self.experiment)

    def at_sites(self, out: Path, overwrite: bool, plots: bool) -> bool:
        """For tables at live sites, and says whether it wrote to `out`.

        What those gave earlier may not be had again, so only runs that have all succeeded replace it.
        """
        manifest, held = self._manifest(), list[Played]()
        self._identify(manifest, out, is_remote=True)
        Folder(out, manifest).check_free(overwrite)
        table = self._play_missing(Size(), manifest, held.append)
        if (out / RUNS_CSV).exists() and any(row["status"] == "failed" for row in self.rows):
            return False
        with claim(out, manifest, overwrite) as folder:
            for played in held:
                folder.save(played)
            self._finish(folder, table, plots)
        return True

    def _identify(self, manifest: Manifest, out: Path, is_remote: bool = False) -> Identities:
        with naming(self.experiment.file):
            identities = identify(self.experiment, self.play, is_remote)
        manifest.identities, manifest.inputs = identities.runs, identities.inputs
        if self.experiment.file:
            manifest.experiment = os.path.relpath(self.experiment.file.resolve(), out.resolve())
        return identities

    def _finish(self, folder: Folder, table: bytes, plots: bool) -> None:
        folder.save_manifest()
        folder.write(RUNS_CSV, table)
        if plots:
            self._present(folder)

    def _present(self, folder: Folder) -> None:
        """Draw the plots and the report, and note their files, so that none outlives its runs."""
        from p2pnb.lab.report import report_page

        results = Results(folder.path, self.experiment)
        gallery = draw_all(results, self.experiment.plots)
        files = gallery.files | {REPORT: report_page(results, gallery.files)}
        folder.manifest.drawn = list(files)
        folder.save_manifest()
        for name, content in files.items():
            folder.write(name, content)
        if gallery.error is not None:
            with naming(self.experiment.file):
                raise gallery.error

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of `runs.csv`."""
        return [run.cells | self.finished[number].row for number, run in enumerate(self.experiment.runs)]

    def raise_first_error(self) -> None:
        errors = {number: played.error for number, played in self.finished.items() if played.error}
        if not errors:
            return
        # A fault in a protocol's code comes before bad input, as it needs its traceback.
        number = min(errors, key=lambda number: (isinstance(errors[number], InputError), number))
        if not isinstance(errors[number], InputError):
            raise errors[number]
        which = f"run {number}" + (f" (and {len(errors) - 1:,} more)" if len(errors) > 1 else "")
        with naming(self.experiment.file):
            raise InputError(f"{which}: {errors[number]}" if len(self.finished) > 1 else str(errors[number]))

    def _check(self) -> Size:
        with naming(self.experiment.file):
            return check_points((run.point for run in self.experiment.runs), self.experiment.base)

    def _manifest(self) -> Manifest:
        return Manifest(
            name=self.experiment.name,
            config=self.experiment.config,
            swept_keys=self.experiment.swept_keys,
            versions=versions(),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
        )

    def _play_missing(self, size: Size, manifest: Manifest, save: Callable[[Played], None]) -> bytes:
        """Completes the manifest, and returns `runs.csv`."""

        def keep(played: Played) -> None:
            save(played)
            self.finished[played.number] = Played(played.number, played.row, {}, played.wall_s, played.error)
            self.on_progress(len(self.finished))

        experiment, started_s = self.experiment, time.perf_counter()
        missing = {n: run.point for n, run in enumerate(experiment.runs) if n not in self.finished}
        self.on_progress(len(self.finished))
        work = Work(self.play, missing, experiment.base, experiment.own_protocols)
        play_all(work, size, self.jobs, self.scheduler, keep)
        rows = self.rows
        names = dict.fromkeys([*experiment.runs[0].cells, *_COLUMNS, *(key for row in rows for key in row)])
        columns = {name: [row.get(name) for row in rows] for name in names}
        manifest.wall_s = round(time.perf_counter() - started_s, 6)
        manifest.run_wall_s = [round(self.finished[number].wall_s, 6) for number in range(len(rows))]
        manifest.text_columns = [name for name in names if str in map(type, columns[name])]
        return csv_bytes(columns)
