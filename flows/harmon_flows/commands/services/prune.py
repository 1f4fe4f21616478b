from rich.filesize import decimal

from harmon.core.errors import InputError, suggest_name
from harmon_tasks.run_records import prune_store, read_run_records
from harmon_tasks.store import Store


def main(keep: int, forget: list[str], dry_run: bool) -> int:
    if keep < 1:
        raise InputError(f"--keep is {keep}. Keep 1 run or more, or drop a whole study with --forget.")
    store = Store()
    studies = {record.study for record in read_run_records(store)}
    if unknown := [name for name in forget if name not in studies]:
        raise InputError(f"{store.url}: holds no study named {unknown[0]!r}. {suggest_name(unknown[0], studies)}")
    removed = prune_store(store, keep, forget, dry_run=dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {len(removed)} results, {decimal(sum(removed.values()))}.")
    return 0
