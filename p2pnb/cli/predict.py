"""`p2pnb predict`: classify rows with a saved model."""

from pathlib import Path
from typing import Annotated

import typer


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL.json", help="A model that a run wrote.")],
    rows: Annotated[Path, typer.Argument(metavar="ROWS.csv", help="The rows to classify, CSV or Parquet.")],
) -> None:
    """Classify rows, writing CSV to standard output."""
    from p2pnb.lab.csv_text import predictions_csv
    from p2pnb.lab.model_file import SavedModel

    saved = SavedModel.read(model)
    typer.echo(predictions_csv(saved.classifier.classes, saved.probabilities(rows)), nl=False)
