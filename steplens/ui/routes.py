"""The pages of the web UI."""

from fastapi import APIRouter

router = APIRouter()
