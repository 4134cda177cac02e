"""The API that the Deepchecks client speaks."""

from fastapi import APIRouter

router = APIRouter()
