"""The tutorial's script runs three successive months unattended. The labels are replaced during the second."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

import morrow

SCRIPT = Path(__file__).parents[2] / "examples" / "monthly.sh"


def test_three_months(encoder, tmp_path):
    rows = pd.DataFrame(morrow.simulate(months=7, rows_per_month=200, drift=False)).drop(columns="spans")
    rows.loc[rows.time >= "2023-06-08", "label"] += "2"
    (tmp_path / "morrow.toml").write_text(f"encoder = {json.dumps(encoder)}\n")
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    statuses, errors = [], []
    for month in ("2023-05", "2023-06", "2023-07"):
        new = rows[rows.time.str.startswith(month)]
        rows[rows.time < month].to_csv(tmp_path / "tickets.csv", index=False)
        new.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
        done = subprocess.run([SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True)
        statuses.append(done.returncode)
        errors.append((pd.read_csv(tmp_path / "routed.csv").predicted_label != new.label.to_numpy()).mean())
    assert statuses == [0, 0, 1], done.stdout + done.stderr
    assert "worse than forecast" in done.stdout and "The labels changed on 2023-06-0" in done.stdout
    assert max(errors[0], errors[2]) < 0.35 < errors[1]
