"""The results of an experiment, for use in Python."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from p2pnb.errors import InputError
from p2pnb.lab.csv_text import read_frame
from p2pnb.lab.experiment import Experiment
from p2pnb.lab.folder import RUNS_CSV, Manifest, read_manifest
from p2pnb.lab.model_file import SavedModel

if TYPE_CHECKING:
    import pandas as pd

_TEXT_IN_TABLES = ("site", "prediction")


class Results:
    """What `p2pnb.run` returns. `Results(folder)` opens results that were saved earlier."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder: Path | None = Path(folder).absolute()
        self.manifest = read_manifest(Path(folder))
        self.experiment: Experiment | None = None
        self._held: Mapping[str, bytes] = {}
        if not (self.folder / RUNS_CSV).is_file():
            raise InputError(f"{folder} has no {RUNS_CSV}: its sweep is unfinished, so run it again")

    @classmethod
    def in_memory(cls, manifest: Manifest, files: Mapping[str, bytes]) -> "Results":
        """`files` are by the paths that they would have in a folder."""
        results = cls.__new__(cls)
        results.folder, results.manifest, results.experiment, results._held = None, manifest, None, files
        return results

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """`runs.csv`: a row a run."""
        return read_frame(self._read(RUNS_CSV), self.manifest.text_columns)

    @property
    def model(self) -> Any:
        """The only run's model, as a fitted scikit-learn classifier."""
        return self.models[self._number(None)]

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

    def has(self, name: str, run: int) -> bool:
        path = f"runs/{run}/{name}"
        return (self.folder / path).is_file() if self.folder else path in self._held

    def file(self, name: str, run: int | None = None) -> bytes:
        """The content of any file of a run."""
        run = self._number(run)
        if not self.has(name, run):
            status, detail = self.runs.loc[run, ["status", "detail"]]
            raise InputError(f"run {run} has no {name}" + (f"; it failed: {detail}" * (status == "failed")))
        return self._read(f"runs/{run}/{name}")

    def __len__(self) -> int:
        return len(self.manifest.run_wall_s)

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.name}: {len(self):,} runs in {self.folder or 'memory'}>"

    def _read(self, path: str) -> bytes:
        return (self.folder / path).read_bytes() if self.folder else self._held[path]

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
            saved = self._results.saved_model(run)
        except InputError as error:
            raise KeyError(str(error)) from None
        from p2pnb.lab.estimator import fitted

        return fitted(saved)

    def __contains__(self, run: object) -> bool:
        return run in self._runs

    def __iter__(self) -> Iterator[int]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)
