"""How the runner's own processes are started."""

import sys
from pathlib import Path

PACKAGES = Path(__file__).resolve().parents[2]


def lean_python(module: str, *arguments: str, packages: Path = PACKAGES) -> list[str]:
    """The command that calls a module's `main()` without site-packages or PYTHON* variables."""
    code = f"import sys; sys.path.append({str(packages)!r}); from {module} import main; main()"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, *arguments]
