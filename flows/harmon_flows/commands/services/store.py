from datetime import UTC, datetime

from rich.filesize import decimal

from harmon_flows.commands._printing import print_table
from harmon_tasks.run_records import read_run_records
from harmon_tasks.store import Store


def main() -> int:
    result_store = Store()
    sizes = result_store.get_sizes()
    print(f"{result_store.url}: {len(sizes)} results, {decimal(sum(sizes.values()))}")
    rows = [
        (
            record.study,
            record.mode,
            f"{datetime.fromtimestamp(record.time, UTC):%Y-%m-%d %H:%M}",
            decimal(sum(sizes.get(key, 0) for key in record.keys)),
            "" if record.is_finished else "unfinished",
        )
        for record in read_run_records(result_store)
    ]
    if rows:
        print_table([("study", "command", "last run (UTC)", "needs", ""), *rows])
        print("Runs share results. To remove what only older runs need: harmon prune")
    return 0
