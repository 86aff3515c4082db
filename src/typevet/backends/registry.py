"""From settings to an open backend. Each backend's module is imported only when it is chosen."""

from importlib import import_module
from typing import Any

from typevet.backends.ports import Backend
from typevet.backends.settings import JudgeSettings
from typevet.errors import InputError, suggestion

RECORDED = "recorded"

_MODULES = {
    "embedded": "embedded.backend",
    "transformers": "causal.backend",
    "llama-cpp": "servers.llama_cpp",
    "vllm": "servers.vllm",
    "openai": "servers.openai",
    "systemone": "servers.systemone",
}
_IN_PROCESS = ("embedded", "transformers")
BACKEND_NAMES = (*_MODULES, RECORDED)


def open_backend(settings: JudgeSettings) -> Backend[Any]:
    name = settings.backend or (None if settings.url else "embedded")
    if name == RECORDED:
        raise InputError("The recorded backend has no model to ask. Choose another --backend.")
    if name is not None and name not in _MODULES:
        raise InputError(f"Unknown backend {name!r}. {suggestion(name, BACKEND_NAMES)}")
    if name in _IN_PROCESS and settings.url:
        raise InputError(f"The {name} backend runs in this process and takes no --url.")
    if settings.ray and name not in _IN_PROCESS:
        raise InputError(f"--ray is for the {' and '.join(_IN_PROCESS)} backends.")
    module = "ray_actors" if settings.ray else _MODULES[name] if name else "servers.discovery"
    backend: Backend[Any] = import_module(f"typevet.backends.{module}").open_backend(settings)
    return backend
