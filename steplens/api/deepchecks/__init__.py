"""The API that the Deepchecks client speaks. It is that client's contract, so it is not in the OpenAPI document."""

from fastapi import APIRouter

from steplens.api.deepchecks import applications, logging, reading

router = APIRouter(include_in_schema=False)
for module in (applications, logging, reading):
    router.include_router(module.router)
