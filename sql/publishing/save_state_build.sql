-- id; seconds.
INSERT INTO dsp_pipeline.state_build VALUES ({id}, now(), {seconds})
ON CONFLICT (id) DO UPDATE SET ended_at = excluded.ended_at, seconds = excluded.seconds
