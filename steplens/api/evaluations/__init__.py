"""Agents, evaluation sets and runs."""

from fastapi import APIRouter

from steplens.api.evaluations import agents, runs, sets

router = APIRouter(tags=["Evaluations"])
for module in (agents, sets, runs):
    router.include_router(module.router)
