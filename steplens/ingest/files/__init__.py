"""Files of sessions, transcripts, telemetry and tables, read as a stream."""
