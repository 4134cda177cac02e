"""The decorator that logs a function's calls as Tool Uses."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, cast, overload

from steplens.sdk.definitions import TOOL_ATTRIBUTE, FunctionTool
from steplens.sdk.sessions import current_session


@overload
def tool[Function: Callable[..., Any]](
    function: Function, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> Function: ...
@overload
def tool[Function: Callable[..., Any]](
    *, name: str | None = None, ignore: Collection[str] = ()
) -> Callable[[Function], Function]: ...
def tool[Function: Callable[..., Any]](
    function: Function | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> Function | Callable[[Function], Function]:
    """Log each call of a sync or async function that is made inside a session.

    `ignore` names the parameters that your code fills and the model does not. They are neither defined nor logged.
    """

    def decorate(function: Function) -> Function:
        if isinstance(function, staticmethod | classmethod):
            return cast(Function, type(function)(decorate(cast(Function, function.__func__))))
        described = FunctionTool(function, name, ignore)

        def call(*args: Any, **kwargs: Any) -> Any:
            if (session := current_session()) is None:
                return function(*args, **kwargs)
            with session._running(described, args, kwargs) as run:
                run.result = function(*args, **kwargs)
            return run.result

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            if (session := current_session()) is None:
                return await function(*args, **kwargs)
            with session._running(described, args, kwargs) as run:
                run.result = await function(*args, **kwargs)
            return run.result

        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        wrapper = wraps(function)(call_async if is_async else call)
        setattr(wrapper, TOOL_ATTRIBUTE, described)
        return cast(Function, wrapper)

    return decorate(function) if function else decorate
