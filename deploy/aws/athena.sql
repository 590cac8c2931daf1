-- The current rows of an output in S3, for Amazon Athena. It has never been run on Athena.
-- Put your DEST in both LOCATIONs, and run the statements one at a time.

-- Parquet is read by name, so a column that an older file lacks is null.
CREATE EXTERNAL TABLE stored_videos (
    result_id string, uri string, version string, model string, model_hash string,
    settings_id string, committed_at timestamp, status string, detail string, score double,
    partial boolean, frames_sampled int, frames_scored int, faces_scored int, faces_dropped int,
    duration_s double, width int, height int, settings string, timeout_s double,
    facesift_version string, decode_s double, detect_s double, score_s double,
    peak_score double, peak_track int, peak_start_s double, peak_end_s double, peak_faces int,
    tracks int, face_px double, covered_s double, longest_gap_s double,
    cause string, embedding_size int, sha256 string, provenance string,
    faces_found int, faces_unclear int, appearance_score double, motion_score double, bursts int,
    peak_who string, peak_flaw string, ceiling_score double, doubt string, doubt_who string,
    footage binary
) STORED AS PARQUET LOCATION 's3://BUCKET/PREFIX/videos/';

CREATE EXTERNAL TABLE stored_faces (
    result_id string, uri string, model string, time_s double, track int, x1 float, y1 float,
    x2 float, y2 float, score double, points array<float>, motion_score double, flaw string,
    fading float, closer_look boolean
) STORED AS PARQUET LOCATION 's3://BUCKET/PREFIX/faces/';

CREATE VIEW videos AS
SELECT * FROM (
    SELECT *, row_number() OVER (
        PARTITION BY uri, model_hash, settings_id ORDER BY committed_at DESC, result_id DESC
    ) AS recency
    FROM stored_videos
) AS ranked
WHERE recency = 1;

CREATE VIEW faces AS
SELECT DISTINCT * FROM stored_faces  -- a compaction makes copies
WHERE result_id IN (SELECT result_id FROM videos);
