"""Metrics and alerts."""

from fastapi import APIRouter

router = APIRouter()
