"""Athena cannot be run here, so DuckDB runs its views, over the columns that it declares."""

import re
import shutil

import duckdb
import pyarrow as pa

import facesift
from facesift.core.records import Result, ScoredFace, Status, Video
from facesift.results import schema
from tests.deploy.support import DEPLOY
from tests.support.outputs import card_of, commit

SQL = (DEPLOY / "aws/athena.sql").read_text()
TABLES = re.findall(r"TABLE (\w+) \((.*?)\) STORED AS PARQUET LOCATION '.*?/(\w+)/'", SQL, re.S)
TYPES = {
    "array<float>": pa.list_(pa.float32()),
    "binary": pa.binary(),
    "string": pa.string(),
    "double": pa.float64(),
    "float": pa.float32(),
    "int": pa.int32(),
    "boolean": pa.bool_(),
    "timestamp": pa.timestamp("us", "UTC"),
}


def test_the_declared_types_are_those_of_the_files():
    for (_, columns, _), stored in zip(TABLES, [schema.VIDEOS, schema.FACES], strict=True):
        for name, kind in map(str.split, columns.split(",")):
            assert stored.field(name).type == TYPES[kind]


def test_the_views_leave_out_superseded_rows_and_copies(tmp_path):
    for uri, score in [("/a.mp4", 0.9), ("/b.mp4", 0.5), ("/a.mp4", 0.1)]:
        faces = [ScoredFace(time_s=t, track=0, box=(0, 0, 9, 9), score=score) for t in (0, 1)]
        result = Result(status=Status.SCORED, score=score, faces=faces)
        commit(tmp_path, card_of("m"), [(Video(uri, "1-1"), result)])
    current = {"videos": facesift.read_results(tmp_path), "faces": facesift.read_faces(tmp_path)}
    for part in list(tmp_path.glob("*/*.parquet")):
        shutil.copy(part, part.with_stem(f"{part.stem}-copy"))
    database = duckdb.connect()
    for table, columns, folder in TABLES:
        names = ", ".join(column.split()[0] for column in columns.split(","))
        database.execute(
            f"CREATE TABLE {table} AS SELECT {names} FROM '{tmp_path}/{folder}/*.parquet'"
        )
    database.execute(SQL[SQL.index("CREATE VIEW") :])
    for view, rows in current.items():
        found = database.sql(f"SELECT result_id FROM {view}").fetchall()
        assert sorted(each for (each,) in found) == sorted(rows["result_id"].to_pylist())
