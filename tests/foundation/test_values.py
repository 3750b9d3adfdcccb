import importlib
import pkgutil

from pydantic import BaseModel

import orchestrator


def subclasses(model):
    for subclass in model.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def test_no_model_is_left_to_be_built_on_first_use():
    """pydantic then reads the caller's frame, which crashes Python 3.13.0 inside a comprehension."""
    for module in pkgutil.walk_packages(orchestrator.__path__, "orchestrator."):
        importlib.import_module(module.name)
    ours = [model for model in subclasses(BaseModel) if model.__module__.startswith("orchestrator.")]

    assert len(ours) > 50
    assert [model for model in ours if not model.__pydantic_complete__] == []
