"""Turns what users send into raw records, and raw records into sessions. Knows no storage."""
