-- Seconds until each state's own files may be built again, below zero if that time has passed.
-- interval: from one start to the next; rest: the pause for each second that the last build took.
SELECT id, greatest({interval} - seconds, {rest} * seconds) - extract(epoch FROM now() - ended_at)::float8
FROM dsp_pipeline.state_build
