"""Tells a failed tool call from its result alone, for logs that carry no status."""

import re
from typing import Any

from steplens.ingest.actions import python_literal
from steplens.schemas.jsontext import parsed

# Only the opening counts: a page that merely mentions an error is a result like any other.
_OPENING = re.compile(
    r"""[\W_]{0,4}(?:
        (?:tool\ |api\ |server\ |internal\ |mcp\ |fatal\ |validation\ )?(?:error|exception|failure)
            (?:\s*[:!(\]>]|\ [-–]\ |\W*\Z
              |\ (?:code|executing|calling|while|when|occurred|invoking|running|fetching|in\ tool|-?\d))
      | (?-i:[\w.]{1,60}(?:Error|Exception))\s*(?:[:(]|\Z)
      | traceback\ \(most\ recent
      | tool_use_error | \d+\ validation\ errors?\b | unknown\ tool\b | model\ tried\ to\ call\ unavailable\ tool
      | tool\ \S{1,80}\ (?:was\ )?not\ found | invalid\ (?:input|arguments?|parameters?)\ for\ (?:the\ )?tool
      | an?\ (?:unexpected\ |unknown\ |internal\ )?(?:error|exception)\ (?:has\ )?occurred
      | (?:failed|unable)\ to\b | failed\s*(?::|\.?\Z) | could\ ?n[o']t\ (?:connect|reach|open|read|parse|complete)
      | (?:tool\ (?:call\ |execution\ )?|request\ |connection\ |operation\ |command\ )(?:failed|timed\ out|refused)
      | (?:permission|access)\ denied | (?:timeout|timed\ out|unauthori[sz]ed|forbidden)\s*(?:[:.]|after\b|\Z)
      | rate\ limit\ (?:exceeded|reached) | internal\ server\ error | service\ (?:temporarily\ )?unavailable
      | http(?:/[\d.]+)?\ (?:error\ )?[45]\d\d\b
      | [45]\d\d:?\ (?:bad\ (?:request|gateway)|unauthorized|forbidden|not\ found|too\ many
          |internal|service\ unav|gateway\ time)
      | (?:erreur|fehler|erro|errore|ошибка|错误|錯誤|エラー|오류)\s*[:：]
    )""",
    re.I | re.X,
)
_SIGNS_OF_A_STATUS = ("rror", "success", "status", 'ok"', "ok'")
_MAX_REPR_LENGTH = 10_000
_FAILED_STATUSES = ("error", "failure", "timeout")


def looks_like_error(result: str) -> bool:
    opening = result[:400].lstrip()
    if opening.startswith("{") and any(map(opening.__contains__, _SIGNS_OF_A_STATUS)):
        is_repr = opening.startswith("{'") and len(result) <= _MAX_REPR_LENGTH
        if isinstance(fields := python_literal(result) if is_repr else parsed(result), dict):
            return _reports_failure(fields)
    return _OPENING.match(opening) is not None


def _reports_failure(fields: dict[str, Any]) -> bool:
    status = fields.get("status_code") or fields.get("statusCode") or fields.get("status")
    return (
        any(fields.get(key) for key in ("error", "Error", "isError", "is_error", "error_message", "errorMessage"))
        or (bool(fields.get("errors")) and not fields.get("data") and not isinstance(fields["errors"], int))
        or fields.get("success") is False
        or fields.get("ok") is False
        or (isinstance(status, int) and 400 <= status < 600)
        or (isinstance(status, str) and status.lower() in _FAILED_STATUSES)
    )
