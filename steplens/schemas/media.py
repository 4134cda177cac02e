"""Files that were logged inline."""

import re

_DATA_URI = re.compile(r"data:([\w.+-]{1,40}/[\w.+-]{1,80});base64,([A-Za-z0-9+/=]{256,})")


def without_inline_files(text: str) -> str:
    """Replace each data URI with its type and size."""
    return _DATA_URI.sub(lambda match: f"[{match[1]}, {len(match[2]) * 3 // 4:,} bytes]", text)
