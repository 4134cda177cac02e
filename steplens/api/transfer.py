"""Import and export."""

from fastapi import APIRouter

router = APIRouter()
