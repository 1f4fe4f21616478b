"""The loader that saved MLflow models name. They keep this module's path, so it must not move."""

from harmon.inference.saved_model import load_model as _load_pyfunc

__all__ = ["_load_pyfunc"]
