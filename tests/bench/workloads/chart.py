"""Draws the first table of clserve-bench's output as SVG: chart.py <bench.txt >docs/reference/speed.svg"""

import math
import re
import sys
from html import escape

ROW = re.compile(r"\| (.+?) \| .+? \| .+? \| ([\d.]+) \| at (least|most) ")
LABELS, EVEN, PER_DOUBLING, STEP = 300, 410, 70, 26

heading, table = re.search(r"clserve on (.+):\n\n((?:\|.*\n)+)", sys.stdin.read()).groups()
rows = [
    (name, float(ratio) if way == "least" else 1 / float(ratio))
    for name, ratio, way in ROW.findall(table)
]
height = 70 + STEP * len(rows)
print(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" '
    'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>\n'
    f'<text x="10" y="22" font-weight="bold">Speed through clserve, as a multiple of native OpenCL '
    f"on an {escape(heading)} (log scale)</text>"
)
for index, (name, speed) in enumerate(rows):
    top, end = 40 + STEP * index, EVEN + PER_DOUBLING * math.log2(speed)
    print(
        f'<text x="{LABELS}" y="{top + 14}" text-anchor="end">{escape(name)}</text>'
        f'<rect x="{min(EVEN, end):.1f}" y="{top}" width="{abs(end - EVEN):.1f}" height="18" '
        f'fill="{"#2a7f62" if speed >= 1 else "#b5651d"}"/>'
        f'<text x="{max(EVEN, end) + 6:.1f}" y="{top + 14}">'
        f"{speed:.{1 if speed > 2 else 2}f} x</text>"
    )
print(
    f'<path d="M{EVEN} 34V{height - 28}" stroke="black"/>'
    f'<text x="{EVEN}" y="{height - 12}" text-anchor="middle">native</text></svg>'
)
