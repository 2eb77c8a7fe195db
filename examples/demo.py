"""Gates a healthy model and a faulty one, and logs both to MLflow. Exits 0 if only the faulty one is blocked."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(os.path.relpath(Path(__file__).parent))

codes = []
for name in ("healthy", "faulty"):
    arguments = ["check", str(EXAMPLES / f"{name}.csv"), "--target", "price", "--out", f"gate-report/{name}"]
    print(f"\n$ gate {' '.join(arguments)}", flush=True)
    codes.append(subprocess.run([sys.executable, "-m", "gate", *arguments], check=False).returncode)
    print(f"(exit code {codes[-1]})")

if codes != [0, 1]:
    sys.exit(f"\nExpected the exit codes 0 and 1, got {codes[0]} and {codes[1]}.")
mlflow = os.path.relpath(Path(sys.executable).with_name("mlflow"))
print("\nThe healthy model passed. The faulty one was blocked, although its average error is lower than production's.")
if os.environ.get("MLFLOW_TRACKING_URI"):
    print("Both runs are in the MLflow UI of your tracking store: open one, then Artifacts > gate > report.html.")
else:
    print(f"To see both in the MLflow UI, run `{mlflow} ui --backend-store-uri sqlite:///mlflow.db`,")
    print("go to http://127.0.0.1:5000, open a run of the Default experiment, then Artifacts > gate > report.html.")
