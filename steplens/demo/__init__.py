"""A scripted support agent, and the telemetry that it sends."""
