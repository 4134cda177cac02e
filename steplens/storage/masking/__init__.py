"""Replaces credentials and personal data with masks, before anything is stored."""
