"""Draws the applications in docs/reference/speed.md, and the C library's column after them, as SVG.

chart.py <docs/reference/speed.md >docs/reference/speed.svg
"""

import math
import re
import sys
from html import escape

ROW = re.compile(r"^\| (.+?) \| [^|]+ \| [\d.]+ (\S+) \(([\d.]+)\) \|", re.MULTILINE)
APPLICATION = re.compile(r"^\| (\w+) \|.* \| ([\d.]+) \|$", re.MULTILINE)
LABELS, EVEN, PER_DOUBLING, STEP = 300, 380, 62, 26

page = sys.stdin.read()
device = re.search(r"virtual machine with an (.+?)\s+and driver", page)[1]
applications, calls = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)[:2]
rows = [
    ("Whole applications", None),
    *((name, float(ratio)) for name, ratio in APPLICATION.findall(applications)),
    ("Single calls", None),
    *(
        (name, float(ratio) if unit.endswith("/s") else 1 / float(ratio))
        for name, unit, ratio in ROW.findall(calls)
    ),
]
height = 70 + STEP * len(rows)
print(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" '
    'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>\n'
    f'<text x="10" y="22" font-weight="bold">Speed through clserve, as a multiple of native OpenCL '
    f"on an {escape(device)} (log scale)</text>"
)
for index, (name, speed) in enumerate(rows):
    top = 40 + STEP * index
    if speed is None:
        print(f'<text x="10" y="{top + 14}" font-weight="bold">{name}</text>')
        continue
    end = EVEN + PER_DOUBLING * math.log2(speed)
    print(
        f'<text x="{LABELS}" y="{top + 14}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="{min(EVEN, end):.1f}" y="{top}" width="{abs(end - EVEN):.1f}" height="18" '
        f'fill="{"#2a7f62" if speed >= 1 else "#b5651d"}"/>'
        f'<text x="{max(EVEN, end) + 6:.1f}" y="{top + 14}">'
        f"{speed:.{(speed < 10) + (speed < 2)}f} x</text>"
    )
print(
    f'<path d="M{EVEN} 34V{height - 28}" stroke="black"/>'
    f'<text x="{EVEN}" y="{height - 12}" text-anchor="middle">native</text></svg>'
)
