"""The three tables. docs/results.md explains each column."""

import pyarrow as pa

FORMAT_VERSION = 3
FORMAT_KEY = b"facesift.format_version"
VIDEOS_FOLDER, FACES_FOLDER, EMBEDDINGS_FOLDER = "videos", "faces", "track_embeddings"
CARDS_FOLDER, CALIBRATIONS_FOLDER, DAMAGED_FOLDER = "models", "calibrations", "damaged"
FOLDERS = (
    *(VIDEOS_FOLDER, FACES_FOLDER, EMBEDDINGS_FOLDER),
    *(CARDS_FOLDER, CALIBRATIONS_FOLDER, DAMAGED_FOLDER),
)

_METADATA = {FORMAT_KEY: str(FORMAT_VERSION)}

VIDEOS = pa.schema(
    {
        "result_id": pa.string(),
        "uri": pa.string(),
        "version": pa.string(),
        "model": pa.string(),
        "model_hash": pa.string(),
        "settings_id": pa.string(),
        "committed_at": pa.timestamp("us", "UTC"),
        "status": pa.string(),
        "detail": pa.string(),
        "score": pa.float64(),
        "partial": pa.bool_(),
        "frames_sampled": pa.int32(),
        "frames_scored": pa.int32(),
        "faces_scored": pa.int32(),
        "faces_dropped": pa.int32(),
        "duration_s": pa.float64(),
        "width": pa.int32(),
        "height": pa.int32(),
        "settings": pa.string(),
        "timeout_s": pa.float64(),
        "facesift_version": pa.string(),
        "decode_s": pa.float64(),
        "detect_s": pa.float64(),
        "score_s": pa.float64(),
        # Since version 2.
        "peak_score": pa.float64(),
        "peak_track": pa.int32(),
        "peak_start_s": pa.float64(),
        "peak_end_s": pa.float64(),
        "peak_faces": pa.int32(),
        "tracks": pa.int32(),
        "face_px": pa.float64(),
        "covered_s": pa.float64(),
        "longest_gap_s": pa.float64(),
        # Since version 3.
        "cause": pa.string(),
        "embedding_size": pa.int32(),
        "sha256": pa.string(),
        "provenance": pa.string(),
    },
    _METADATA,
)

BOX_COLUMNS = ("x1", "y1", "x2", "y2")
FACES = pa.schema(
    {
        "result_id": pa.string(),
        "uri": pa.string(),
        "model": pa.string(),
        "time_s": pa.float64(),
        "track": pa.int32(),
        **dict.fromkeys(BOX_COLUMNS, pa.float32()),
        "score": pa.float64(),
    },
    _METADATA,
)

EMBEDDINGS = pa.schema(
    {
        "result_id": pa.string(),
        "uri": pa.string(),
        "model": pa.string(),
        "track": pa.int32(),
        "embedding": pa.list_(pa.float32()),
    },
    _METADATA,
)

TABLES = {VIDEOS_FOLDER: VIDEOS, FACES_FOLDER: FACES, EMBEDDINGS_FOLDER: EMBEDDINGS}
