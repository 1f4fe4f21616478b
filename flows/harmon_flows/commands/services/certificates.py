from pathlib import Path

from harmon_flows.services.tls import ROLES, write_certificates


def main(directory: Path, days: int) -> int:
    if all((directory / role / "key.pem").exists() for role in ROLES):
        print(f"{directory} has certificates already. To replace them, delete it first.")
        return 0
    write_certificates(directory, days)
    print(f"Valid for {days} days. Give each machine its own directory, and name it in HARMON_TLS:")
    print(*(f"  {directory / role}" for role in ROLES), sep="\n")
    return 0
