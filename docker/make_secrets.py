"""Writes the compose stack's passwords to docker/.env, or to the file named. It never replaces one."""

import re
import secrets
import sys
from pathlib import Path

directory = Path(__file__).parent
target = Path(sys.argv[1]) if sys.argv[1:] else directory / ".env"
if target.exists():
    sys.exit(f"{target} exists, and the stack's volumes may depend on its passwords. Delete both to start anew.")
required = sorted(set(re.findall(r"\$\{(\w+):\?", (directory / "compose.yaml").read_text())))
target.touch(mode=0o600)
target.write_text("".join(f"{name}={secrets.token_hex(20)}\n" for name in required))
print(f"Wrote {target}. Log in to MLflow as admin, and to Prefect with harmon:<PREFECT_PASSWORD>.")
