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
      | (?-i:\w{1,30}\.(?:\w{1,30}\.){0,3}(?:errors?\.\w{1,60}|exceptions?\.\w{1,60}|\w{0,60}Error))[:)]
      | (?:binder|catalog|parser|conversion|sql|sql\ compilation)\ error: | sqlstate\b | ora-\d{5}
      | (?-i:fatal|FATAL|panic):\  | npm\ err(?:!|or\ ) | curl:\ \(\d | error\ (?:from\ server|response\ from)
      | (?:[\w/.-]{1,40}:\ ){1,3}(?:[^\n:]{1,120}:\ )?
            (?:command\ not\ found|no\ such\ file\ or\ directory|permission\ denied)
      | (?:!doctype[^>]{0,120}>\s*<)?html\b.{0,200}?<title>\s*(?:error\ )?[45]\d\d\ (?:-\ )?
            (?:bad\ |unauth|forbidden|not\ found|too\ many|internal|service\ |gateway)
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
    re.I | re.X | re.S,
)
_SIGNS_OF_A_STATUS = ("rror", "success", "status", 'ok"', "ok'", "stderr")
_MAX_REPR_LENGTH = 10_000
_FAILED_STATUSES = ("error", "failure", "timeout")
_EXIT_CODES = ("exit_code", "exitCode", "returncode", "return_code")
_READS_LOGS = re.compile(r"(?:^|[\W_])logs(?:$|[\W_])|Logs|(?:get|read|tail|fetch|view)\w{0,30}(?:_log|Log)$")
_READS_STATE = re.compile(r"(?:^|[\W_])(?:get|check|describe|poll|wait)(?:$|[\W_A-Z])|[sS]tatus$")


def looks_like_error(result: str, tool_name: str = "") -> bool:
    """A tool that reads a log, or the state of a job, has done its work when it reports that something else failed."""
    opening = result[:400].lstrip()
    if opening.startswith("{") and any(map(opening.__contains__, _SIGNS_OF_A_STATUS)):
        is_repr = opening.startswith("{'") and len(result) <= _MAX_REPR_LENGTH
        if isinstance(fields := python_literal(result) if is_repr else parsed(result), dict):
            is_report = str(fields.get("status", fields.get("state"))).lower() == "failed" and _has_id(fields)
            return _reports_failure(fields) and not (is_report and _READS_STATE.search(tool_name[:200]))
    return bool(_OPENING.match(opening)) and not ("\n" in opening.rstrip() and _READS_LOGS.search(tool_name[:200]))


def _has_id(fields: dict[Any, Any]) -> bool:
    return any(str(key).lower().endswith("id") and not str(key).startswith(("request", "trace")) for key in fields)


def _reports_failure(fields: dict[str, Any]) -> bool:
    status = fields.get("status_code") or fields.get("statusCode") or fields.get("status")
    return (
        any(fields.get(key) for key in ("error", "Error", "isError", "is_error", "error_message", "errorMessage"))
        or (bool(fields.get("errors")) and not fields.get("data") and not isinstance(fields["errors"], int))
        or fields.get("success") is False
        or fields.get("ok") is False
        # Failing tests exit with a code too, but print the report that was wanted.
        or (any(map(fields.get, _EXIT_CODES)) and bool(fields.get("stderr")) and not fields.get("stdout"))
        or (isinstance(status, int) and 400 <= status < 600)
        or (isinstance(status, str) and status.lower() in _FAILED_STATUSES)
    )
