from harmon_flows.services.dask_settings import execute_dask_command


def main(host: str, port: int, scaling_port: int | None) -> int:
    execute_dask_command(
        "scheduler", "--host", host, "--port", str(port), scaling_api=f"{host}:{scaling_port}" if scaling_port else None
    )
