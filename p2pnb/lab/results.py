"""The results of an experiment, for use in Python."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from p2pnb.errors import InputError
from p2pnb.lab.csv_text import read_frame
from p2pnb.lab.experiment import Experiment, load_experiment
from p2pnb.lab.folder import RUNS_CSV, Manifest, read_manifest
from p2pnb.lab.identity import identify
from p2pnb.lab.model_file import SavedModel
from p2pnb.lab.point import Point
from p2pnb.lab.record import simulate
from p2pnb.lab.saved_run import Receipt

if TYPE_CHECKING:
    import pandas as pd

_TEXT_IN_TABLES = ("site", "receiver", "class", "prediction")


class Results:
    """What `p2pnb.run` returns. `Results(folder)` opens results that were saved earlier."""

    def __init__(self, folder: str | os.PathLike[str], experiment: Experiment | None = None) -> None:
        self.folder: Path | None = Path(folder).absolute()
        self.manifest, self._experiment = read_manifest(Path(folder)), experiment
        if not (self.folder / RUNS_CSV).is_file():
            raise InputError(f"{folder} has no {RUNS_CSV}: its sweep is unfinished, so run it again")
        self._held = {RUNS_CSV: (self.folder / RUNS_CSV).read_bytes()}

    @classmethod
    def in_memory(cls, experiment: Experiment, manifest: Manifest, files: dict[str, bytes]) -> "Results":
        """`files` are by the paths that they would have in a folder."""
        results = cls.__new__(cls)
        results.folder, results.manifest, results._experiment, results._held = (
            None,
            manifest,
            experiment,
            files,
        )
        return results

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """`runs.csv`: a row a run."""
        return read_frame(self._held[RUNS_CSV], self.manifest.text_columns)

    @property
    def model(self) -> Any:
        """The only run's model, as a fitted scikit-learn classifier."""
        return self._fitted(None)

    @cached_property
    def models(self) -> Mapping[int, Any]:
        """Fitted scikit-learn classifiers by run, for the runs that have a model."""
        return _Models(self)

    def predictions(self, run: int | None = None) -> "pd.DataFrame":
        """A row a test row. Here and below, `run` may be left out if there is only one."""
        return self.table("predictions", run)

    def sites(self, run: int | None = None) -> "pd.DataFrame":
        return self.table("sites", run)

    def table(self, name: str, run: int | None = None) -> "pd.DataFrame":
        """Any CSV file of a run, by its name without the ending."""
        return read_frame(self.file(f"{name}.csv", run), _TEXT_IN_TABLES)

    def saved_model(self, run: int | None = None) -> SavedModel:
        return SavedModel.from_json(json.loads(self.file("model.json", run)))

    def _fitted(self, run: int | None) -> Any:
        saved = self.saved_model(run)
        from p2pnb.lab.estimator import fitted

        return fitted(saved)

    def has(self, name: str, run: int) -> bool:
        path = f"runs/{run}/{name}"
        return (self.folder / path).is_file() if self.folder else path in self._held

    def file(self, name: str, run: int | None = None) -> bytes:
        """The content of any file of a run."""
        run = self._number(run)
        if not self.has(name, run):
            status, detail = self.runs.loc[run, ["status", "detail"]]
            raise InputError(f"run {run} has no {name}" + (f"; it failed: {detail}" * (status == "failed")))
        if self.folder is None:
            return self._held[f"runs/{run}/{name}"]
        place = self.folder / "runs" / str(run)
        if (receipt := Receipt.read(place)) and receipt.identity != self.manifest.identities[run]:
            raise InputError(f"{self.folder} has since taken other results; open it again with Results()")
        return (place / name).read_bytes()

    def trace(self, run: int | None = None) -> "pd.DataFrame":
        """A row for each hop, computation and fault, from playing the run again."""
        from p2pnb.lab.trace import trace_frame

        return trace_frame(*self.point(run))

    def point(self, run: int | None = None) -> tuple[Point, Path]:
        """A run's config, and the folder at which its paths start."""
        run = self._number(run)
        self._experiment = self._experiment or self._stored_experiment()
        return self._experiment.runs[run].point, self._experiment.base

    def _stored_experiment(self) -> Experiment:
        file = self.manifest.experiment
        base = (self.folder.resolve() / file).resolve().parent if self.folder and file else None
        again = f"{self.manifest.name}: to trace or replay a run, run the experiment again"
        try:
            experiment = load_experiment(self.manifest.config, base=base)
            identities = identify(experiment, simulate).runs
        except InputError as error:
            raise InputError(f"{again}, as the stored config does not play: {error}") from None
        if identities != self.manifest.identities:
            raise InputError(f"{again}, as its tables or p2pnb have changed, or it was not simulated")
        return experiment

    def __len__(self) -> int:
        return len(self.manifest.run_wall_s)

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.name}: {len(self):,} runs in {self.folder or 'memory'}>"

    def _number(self, run: int | None) -> int:
        if run is None and len(self) == 1:
            return 0
        if run is None or run not in range(len(self)):
            raise InputError(f"name one of the runs 0 to {len(self) - 1}, as in models[0] or sites(0)")
        return int(run)


class _Models(Mapping[int, Any]):
    def __init__(self, results: Results) -> None:
        self._results = results
        self._runs = dict.fromkeys(run for run in range(len(results)) if results.has("model.json", run))

    def __getitem__(self, run: int) -> Any:
        try:
            return self._results._fitted(run)
        except InputError as error:
            raise KeyError(str(error)) from None

    def __contains__(self, run: object) -> bool:
        return run in self._runs

    def __iter__(self) -> Iterator[int]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)
