"""Notices a kernel that needs its global size spelt out.

Launched over one dimension, it would see 0 for every other id and give a wrong answer with no
error.
"""

import re
from collections.abc import Sequence
from pathlib import Path

_COMMENT = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_INCLUDE = re.compile(r'#\s*include\s*["<]([^">\n]+)[">]')
_OTHER_ID = re.compile(r"\bget_(?:global|local|group)_id\s*\((?!\s*0[uU]?\s*\))")
_KERNEL_HEAD = re.compile(r"\b(?:__)?kernel\b[^{};#]*\{")
_BRACE = re.compile(r"[{}]")


def collect(source: str, file: Path | None, folders: Sequence[Path]) -> list[str]:
    """The source and the headers that it names literally, without comments."""
    texts, seen = [], set()
    pending = [(source, file.parent if file else Path())]
    while pending:
        text, home = pending.pop()
        texts.append(_COMMENT.sub(lambda match: match[1] or " ", text))
        for name in _INCLUDE.findall(texts[-1]):
            for path in ((folder / name).resolve() for folder in (home, *folders)):
                if path not in seen and path.is_file():
                    seen.add(path)
                    pending.append((path.read_text(errors="replace"), path.parent))
    return texts


def _block_end(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return start


def uses_more_dimensions(text: str, kernel: str) -> bool:
    """Every function and macro counts, whoever calls it, except the other kernels."""
    start = 0
    for head in _KERNEL_HEAD.finditer(text):
        if head.start() < start or re.search(rf"\b{re.escape(kernel)}\s*\(", head[0]):
            continue
        if _OTHER_ID.search(text, start, head.start()):
            return True
        start = _block_end(text, head.end())
    return bool(_OTHER_ID.search(text, start))
