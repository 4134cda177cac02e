"""Request bodies, read with the same limits and messages as those of the native API."""

from typing import Any

from fastapi import Depends, Request
from pydantic import BaseModel

from steplens.api.bodies import parse_json, read_body
from steplens.experiments.checks import check_nesting
from steplens.schemas.errors import validated


def body[Model: BaseModel](model: type[Model]) -> Any:
    def parse(content: bytes) -> Model:
        fields = parse_json(content)
        check_nesting(fields, "the body")
        return validated(model, fields)

    async def read(request: Request) -> Model:
        return await read_body(request, parse)

    return Depends(read)
