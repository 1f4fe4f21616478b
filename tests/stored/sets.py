"""What the writer and the tests of a set of stored files must do alike."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from harmon import load_harmonizer, load_model

STORED_DIRECTORY = Path(__file__).parent
_DATABASE, _DUMP, _HOME = "mlflow/mlflow.db", "mlflow/mlflow.sql", "{home}"


def read_table(path):
    return pd.read_csv(path)


def select_metadata(rows):
    parts = {"covariates": ["age", "sex"], "descriptors": ["vendor", "thickness", "snr1"], "groupings": ["tissue"]}
    return {"sites": rows.centre} | {part: rows[columns] for part, columns in parts.items()}


def apply_archive(file, stored):
    """What a saved model or harmonizer makes of its set's new rows."""
    table = stored / ("scans/new.csv" if file.stem == "scans" else "new.csv")
    if file.parent.name == "models":
        model = load_model(file)
        return pd.DataFrame(model.score(model.read_files(table)))
    rows = read_table(table)
    features = rows.filter(like="original_")
    return pd.DataFrame(load_harmonizer(file).transform(features, **select_metadata(rows)), columns=features.columns)


def dump_tracking(home, target):
    """As text, since MLflow records where the home was, and a test opens it somewhere else."""
    with closing(sqlite3.connect(home / _DATABASE)) as database:
        text = "\n".join(database.iterdump())
    text = re.sub("'[^']*mlruns/0'", "'mlruns/0'", text)  # the unused default experiment, in the current directory
    (target / _DUMP).write_bytes(text.replace(home.as_uri(), _HOME).encode())


def restore_tracking(home):
    with closing(sqlite3.connect(home / _DATABASE)) as database:
        database.executescript((home / _DUMP).read_text("utf-8").replace(_HOME, home.as_uri()))
