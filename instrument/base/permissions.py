"""Who owns, and who may read, the files and folders that we make without being asked to.

They are for their owner alone. What root makes inside another user's folder, as under `sudo -E`,
is given to that folder's owner and group. The runtime follows the same rule for profiles.

That other user can rearrange the folder at any moment. So folders are held by descriptors, and
ownership is never changed through a symbolic link.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_ROOT = 0
_FOLDER_MODE = 0o700
_FILE_MODE = 0o600


@dataclass(frozen=True)
class Owner:
    """A user and a group, by their numbers."""

    user: int
    group: int


def new_owner_in(folder: Path | int) -> Owner | None:
    """Returns who is given what we make in `folder`, or None if it stays ours."""
    if os.geteuid() != _ROOT:
        return None
    status = os.stat(folder)
    if status.st_uid == _ROOT:
        return None
    return Owner(status.st_uid, status.st_gid)


@contextmanager
def _opened(path: Path | str, flags: int, folder: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _give(descriptor: int, owner: Owner) -> None:
    with suppress(OSError):  # some file systems and containers do not let root do it
        os.fchown(descriptor, owner.user, owner.group)


def make_folder(folder: Path) -> None:
    """Makes `folder` and its missing parents. Those that exist are left as they are."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    with _opened(folder.parent, os.O_PATH | os.O_DIRECTORY) as parent:
        try:
            os.mkdir(folder.name, _FOLDER_MODE, dir_fd=parent)
        except FileExistsError:
            if folder.is_dir():  # another process was first
                return
            raise
        if owner := new_owner_in(parent):
            with _opened(folder.name, os.O_DIRECTORY | os.O_NOFOLLOW, parent) as made:
                _give(made, owner)


def create_file(path: Path, mode: int = _FILE_MODE) -> BinaryIO:
    """Opens a new file for writing. Raises FileExistsError if the name is taken."""
    with _opened(path.parent, os.O_PATH | os.O_DIRECTORY) as parent:
        descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        if owner := new_owner_in(parent):
            _give(descriptor, owner)
    return open(descriptor, "wb")


def _give_entry(folder: int, name: str, owner: Owner) -> None:
    with suppress(OSError):
        status = os.lstat(name, dir_fd=folder)
        # A file with a second name may be one from elsewhere, which is not ours to give.
        is_hard_link = not stat.S_ISDIR(status.st_mode) and status.st_nlink > 1
        if status.st_uid == _ROOT and not is_hard_link:
            os.chown(name, owner.user, owner.group, dir_fd=folder, follow_symlinks=False)


def hand_over(path: Path) -> None:
    """Applies the rule of ownership to a file or a whole folder that another tool has written."""
    with suppress(OSError), _opened(path.parent, os.O_PATH | os.O_DIRECTORY) as parent:
        owner = new_owner_in(parent)
        if owner is None:
            return
        _give_entry(parent, path.name, owner)
        for _, folders, files, descriptor in os.fwalk(path.name, dir_fd=parent):
            for name in (*folders, *files):
                _give_entry(descriptor, name, owner)


def may_read(user: int, path: Path, status: os.stat_result) -> bool:
    """Says whether `user` can surely read the file at `path`. Rights of groups are not counted."""
    if status.st_uid == user:
        return True
    if not status.st_mode & stat.S_IROTH:
        return False
    for folder in path.resolve().parents:
        above = folder.stat()
        if above.st_uid != user and not above.st_mode & stat.S_IXOTH:
            return False
    return True
