"""What the tests of `make integrations` share, with each other and with the plain tests."""

# The examples of these modules need packages that only that target installs.
HEAVY_MODULES = [
    f"bitmill.compat.{name}"
    for name in ("chonkie", "datatrove", "llguidance", "outlines", "xgrammar")
]


def contents(folder):
    """The bytes of each file in a folder, by name. There must be some."""
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert any(files.values())
    return files
