"""Has Python's writers of event files flush each record, and tells besom whose files they are."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


folder = os.path.dirname(__file__)


def sign_in() -> None:
    """A process may be gone before besom has seen whose child it is."""
    with open(os.path.join(folder, "writers"), "a") as writers:
        writers.write(f"{os.getpid()}\n")


def on_forked(own_folder: str) -> None:
    """Under `preload`, as each trial begins. TensorFlow may be imported already."""
    global folder
    folder = own_folder
    sign_in()


def start(after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
    def flush_each_record(module: Any) -> None:
        create, write = module.RecordWriter.__init__, module.RecordWriter.write

        def create_signed_in(self: Any, *args: Any, **kwargs: Any) -> None:
            sign_in()
            create(self, *args, **kwargs)

        def write_and_flush(self: Any, *args: Any, **kwargs: Any) -> None:
            write(self, *args, **kwargs)
            self._writer.flush()  # tensorboardX's own flush also waits for the disk

        module.RecordWriter.__init__ = create_signed_in
        module.RecordWriter.write = write_and_flush

    def put_pid_in_names(module: Any) -> None:
        """Else trials that start in the same second would write to one file."""
        create = module.EventsWriter.__init__

        def create_named(self: Any, file_prefix: str, filename_suffix: str = "") -> None:
            create(self, file_prefix, f".{os.getpid()}.0{filename_suffix}")

        module.EventsWriter.__init__ = create_named

    def share_folder(module: Any) -> None:
        """Else, of two trials that both find their folder missing, the slower would crash."""
        make = module.directory_check

        def make_unless_made(path: str) -> None:
            try:
                make(path)
            except FileExistsError:
                if not os.path.isdir(path):
                    raise

        module.directory_check = make_unless_made

    after_import("tensorflow", lambda _: sign_in())
    after_import("tensorboard.summary.writer.record_writer", flush_each_record)
    after_import("tensorboardX.record_writer", flush_each_record)
    after_import("tensorboardX.record_writer", share_folder)
    after_import("tensorboardX.event_file_writer", put_pid_in_names)
