from harmon.isolated import ISOLATED_LIBRARIES


def main(library: str) -> int:
    isolated_library = ISOLATED_LIBRARIES[library]
    if not isolated_library.is_installed:
        print(
            f"Installing {library} with Python {isolated_library.python_version}. This can take a few minutes.",
            flush=True,
        )
        isolated_library.install()
    print(f"{library} is installed in {isolated_library.directory}.")
    return 0
