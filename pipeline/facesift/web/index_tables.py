"""The index's tables. A row's `place` is one number that sorts by run, and then as a ranking does.

The search table has places for its row ids. So it gives its matches in the ranking's order, and a
word that a million names share costs as little as one that ten do.
"""

from facesift.results import schema
from facesift.web.shown import HISTOGRAM_BINS

_SCORE_BITS, _ID_BITS = 24, 27
_RUN_SHIFT = _SCORE_BITS + _ID_BITS
_UNSCORED = 2**_SCORE_BITS - 1  # scores take the levels before it, from 1 down to 0

OF_THE_RUN = ("model_hash", "settings_id", "settings")
OF_THE_ROW = [name for name in schema.VIDEOS.names if name not in OF_THE_RUN]
# `content` is what copies share. `folded` is the uri as a search sees it, if that differs.
_ADDED = [*OF_THE_ROW, "run", "content", "folded", "file"]
_PEAK = "coalesce({0}peak_score, {0}score)"


def first_place(run: int, score: float | None = 1) -> int:
    """No row of the run with that score or a lower one comes before it. None is the unscored."""
    level = _UNSCORED if score is None else int((1 - min(1, max(0, score))) * (_UNSCORED - 1))
    return run << _RUN_SHIFT | level << _ID_BITS


def _place(score: str) -> str:
    level = f"CAST((1 - min(1, max(0, {score}))) * {_UNSCORED - 1} AS INTEGER)"
    return f"(run << {_RUN_SHIFT}) | (coalesce({level}, {_UNSCORED}) << {_ID_BITS}) | id"


def _count(row: str, step: int) -> str:
    bin = (
        f"min({HISTOGRAM_BINS - 1}, CAST({_PEAK.format(f'{row}.')} * {HISTOGRAM_BINS} AS INTEGER))"
    )
    return f"""
        INSERT INTO tally VALUES (
            {row}.run, {row}.status, coalesce({row}.partial, 0), coalesce({bin}, -1), {step}
        ) ON CONFLICT DO UPDATE SET count = count + {step};"""


TABLES = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -64000;
    CREATE TABLE runs (
        run INTEGER PRIMARY KEY, {", ".join(OF_THE_RUN)}, UNIQUE (model_hash, settings_id)
    );
    CREATE TABLE rows (
        id INTEGER PRIMARY KEY,
        {", ".join(f"{name} INTEGER" if name == "run" else name for name in _ADDED)},
        place INTEGER AS ({_place(_PEAK.format(""))}) STORED,
        mean_place INTEGER AS ({_place("score")}) STORED
    );
    CREATE UNIQUE INDEX by_uri ON rows (uri, run);
    CREATE VIEW videos AS SELECT * FROM rows JOIN runs USING (run);

    CREATE TABLE tally (run, status, partial, bin, count, UNIQUE (run, status, partial, bin));
    -- It only narrows a search down, so what it keeps of a row that has gone does no harm.
    CREATE VIRTUAL TABLE search USING fts5 (
        name, content = '', detail = none, columnsize = 0, tokenize = 'trigram case_sensitive 1'
    );
    CREATE VIRTUAL TABLE trigrams USING fts5vocab (search, instance);
    CREATE TABLE not_in_search (place INTEGER PRIMARY KEY);

    CREATE TRIGGER added AFTER INSERT ON rows BEGIN
        {_count("new", 1)}
        INSERT INTO not_in_search VALUES (new.place) ON CONFLICT DO NOTHING;
    END;
    CREATE TRIGGER replaced AFTER UPDATE ON rows WHEN new.result_id != old.result_id BEGIN
        {_count("old", -1)} {_count("new", 1)}
        INSERT INTO not_in_search VALUES (new.place) ON CONFLICT DO NOTHING;
    END;
    CREATE TRIGGER removed AFTER DELETE ON rows BEGIN {_count("old", -1)} END;
"""
# Made once the first rows are in, which is several times faster.
INDEXES = """
    CREATE INDEX by_score ON rows (run, score DESC, uri);
    CREATE INDEX by_status ON rows (run, status, score DESC, uri);
    CREATE INDEX by_result ON rows (result_id);
    CREATE INDEX by_hash ON rows (sha256);
    CREATE INDEX by_file ON rows (file);
    CREATE UNIQUE INDEX by_place ON rows (place);
    CREATE UNIQUE INDEX by_mean_place ON rows (mean_place);
    CREATE INDEX by_content ON rows (content, place, mean_place);
    CREATE INDEX unscored ON rows (status, place) WHERE score IS NULL;
    CREATE INDEX damaged ON rows (place) WHERE partial;
    CREATE INDEX marked ON rows (place) WHERE provenance IS NOT NULL;
"""
# An equal row has been moved by a compaction, and takes the name of its new file.
ADD = f"""
    INSERT INTO rows ({", ".join(_ADDED)}) VALUES ({", ".join("?" * len(_ADDED))})
    ON CONFLICT (uri, run) DO UPDATE SET {", ".join(f"{n} = excluded.{n}" for n in _ADDED)}
    WHERE (excluded.committed_at, excluded.result_id) >= (committed_at, result_id)
"""
