"""A site's log: every request and answer in a file, and what needs its owner on standard error too."""

import logging
import time
from logging.handlers import WatchedFileHandler
from pathlib import Path

from p2pnb.errors import writing


def open_log(path: Path) -> logging.Logger:
    with writing(path, "a site must keep its log"):
        path.touch(0o600)  # It may quote the table.
        file = WatchedFileHandler(path, encoding="utf-8")
    screen = logging.StreamHandler()
    screen.setLevel(logging.WARNING)
    layout = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    layout.converter = time.gmtime
    log = logging.Logger(str(path), logging.INFO)
    for handler in file, screen:
        handler.setFormatter(layout)
        log.addHandler(handler)
    return log
