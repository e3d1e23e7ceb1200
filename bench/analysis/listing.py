"""Running `agent analyze` for the benchmarks of this folder."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("PERFCTL_PREFIX", ROOT / "build"))
ANALYZE = PREFIX / "libexec/perfctl/perfctl-analyze"

Row = dict[str, Any]


def analyze(binary: Path, *options: str) -> list[Row]:
    """The binary's loops."""
    output = subprocess.check_output([str(ANALYZE), str(binary), "--format", "json", *options])
    rows: list[Row] = json.loads(output)["rows"]
    return rows
