"""Reads the object that a model was asked for out of what it wrote."""

import json
import re
from itertools import islice

from pydantic import BaseModel, ValidationError

from steplens.schemas.errors import InvalidInput, describe_problems
from steplens.schemas.jsontext import loads

_OBJECT_START = re.compile(r'\{\s*+"')
_MOST_TRIES = 50


def read_reply[Reply: BaseModel](text: str, reply: type[Reply]) -> Reply:
    """The last fitting object, whatever fences, prose or thinking lie around it. Earlier ones are drafts or quotes."""
    found, problem, end = None, "it holds no complete JSON object", 0
    for start in islice(_OBJECT_START.finditer(text), _MOST_TRIES):
        if start.start() < end:
            continue
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            found = reply.model_validate(loads(json.dumps(value)))
        except ValidationError as error:
            problem = describe_problems(error.errors())
        except ValueError, RecursionError:
            continue
    if found is None:
        raise InvalidInput(problem)
    return found
