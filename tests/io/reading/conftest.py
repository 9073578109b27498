import logging

import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes, and give the path."""

    def write(content, name="table.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "bulkit")
    return caplog


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small file span many blocks."""
    monkeypatch.setattr("bulkit.io.text.lines.BLOCK_SIZE", 512)
