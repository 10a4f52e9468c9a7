"""Gives classes their public module, so that pickles and stored models name a path that never moves."""


def publish(module: str, *classes: type) -> None:
    for cls in classes:
        cls.__module__ = module
