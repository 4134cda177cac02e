"""The release gate."""

from fastapi import APIRouter

router = APIRouter()
