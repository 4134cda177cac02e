"""Agents, evaluation sets and runs."""

from fastapi import APIRouter

router = APIRouter()
