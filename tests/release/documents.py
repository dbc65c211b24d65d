"""JSON documents, as sets that can be compared."""


def leaves(value, path=""):
    """Each value of a document, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, f"{path}[]")
    else:
        yield path, value


def shape(document):
    """Each path that has a value, with that value's type."""
    return {
        (path, "number" if type(value) in (int, float) else type(value).__name__)
        for path, value in leaves(document)
        if value is not None
    }
