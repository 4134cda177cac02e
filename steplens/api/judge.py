"""The LLM judge and rescoring."""

from fastapi import APIRouter

router = APIRouter()
