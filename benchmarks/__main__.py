"""Run every benchmark, or one: python -m benchmarks [NAME [ARGUMENT ...]]."""

import subprocess
import sys
from pathlib import Path

names = [path.stem for path in Path(__file__).parent.glob("[a-z]*.py")]
names = sorted({*names, "calibration"} - {"common"})
failed = False
for name in sys.argv[1:2] or names:
    print(f"\n## {name}\n", flush=True)
    failed |= bool(subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[2:]]))
sys.exit(failed)
