"""Bad steps, grouped by cause."""

from fastapi import APIRouter

router = APIRouter()
