"""The other columns of a `--list`, from the list to the exports."""

import csv
import io
import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from facesift import read_results, screen
from facesift.results import schema
from facesift.sources.list_files import read_list
from tests.support.outputs import facesift, screen_into


@pytest.fixture
def given(tmp_path, brightness):
    """Screens a list of videos that are already done, and returns what is kept of it."""
    (tmp_path / "in/sub").mkdir(parents=True)
    paths = [tmp_path / "in" / name for name in ("a.mp4", "b.mp4", "sub/c.mp4")]
    for path in paths:
        path.touch()
    (tmp_path / "link.mp4").symlink_to(paths[0])
    screen_into(tmp_path / "out", paths, brightness)

    def screen_list(text):
        (tmp_path / "list").write_text(text)
        summary = screen([], tmp_path / "out", list_file=tmp_path / "list", model=brightness)
        assert summary.screened == 0
        return read_results(tmp_path / "out").drop_columns(schema.EXPORTED.names).to_pydict()

    return screen_list


def test_each_column_has_its_latest_value_and_a_rerun_stores_nothing(given, tmp_path):
    first = "case,path,owner\n007,link.mp4,Ann\n8,in/sub,\n"
    assert given(first) == {"case": ["007", None, "8"], "owner": ["Ann", None, ""]}
    files = set(tmp_path.rglob("*.parquet"))
    given(first)
    given("in/a.mp4\n")
    assert set(tmp_path.rglob("*.parquet")) == files
    assert given("path;owner;tag\nin/a.mp4;Bo;x\nin/b.mp4;Cy;y\nin/b.mp4;Cy;z\n") == {
        "case": ["007", None, "8"],
        "owner": ["Bo", "Cy", ""],
        "tag": ["x", "y | z", None],
    }
    before = read_results(tmp_path / "out")
    assert "list_columns: 2 files into 1" in facesift("compact", tmp_path / "out")
    assert read_results(tmp_path / "out") == before


def test_names_that_clash_are_kept_apart_from_ours_and_each_other(given, tmp_path):
    kept = given("path,Score,list_score,rank,value,id,id,,\nin/a.mp4,1,2,3,4,5,6,7,\n")
    assert {name: values[0] for name, values in kept.items()} == {
        "list_list_Score": "1",
        "list_score": "2",
        "list_rank": "3",
        "value": "4",
        "id": "5",
        "id_7": "6",
        "column_8": "7",
    }
    assert "list_rank=3  value=4" in facesift("results", tmp_path / "out")


def test_they_stay_text_in_csv_and_an_export_given_as_a_list_changes_nothing(given, tmp_path):
    kept = given('path,=A1,note\nin/a.mp4,@SUM(1),"two\nlines\x1b"\nin/b.mp4,,\nin/sub,,')
    printed = facesift("results", tmp_path / "out", "--format", "csv")
    row = next(csv.DictReader(io.StringIO(printed, newline="")))
    assert (row["'=A1"], row["note"]) == ("'@SUM(1)", "two\nlines\\u{1b}")
    (row,) = json.loads(facesift("results", tmp_path / "out", "--format", "json", "--top", 1))
    assert (row["=A1"], row["note"]) == ("@SUM(1)", "two\nlines\x1b")
    assert "\x1b" not in facesift("results", tmp_path / "out")
    assert given(printed) == kept


def test_parquets_values_become_text(tmp_path):
    columns = {"n": [7], "bucket": ["b"], "key": ["k"], "on": [date(2026, 1, 2)], "tags": [["é"]]}
    pq.write_table(pa.table(columns | {"none": [None]}), tmp_path / "list")
    found = read_list(tmp_path / "list").columns.of("s3://b/k")
    assert found == {"n": "7", "on": "2026-01-02", "tags": '["é"]', "none": ""}
