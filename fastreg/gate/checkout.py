"""Private copies of a commit or of the working tree. The user's repository is only read."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Revision:
    name: str
    commit: str
    working_tree: bool = False

    def __str__(self) -> str:
        short = self.commit[:8]
        if self.working_tree:
            return f"the working tree (on {short})"
        return short if self.commit.startswith(self.name) else f"{self.name} ({short})"


def clean_environment() -> dict[str, str]:
    """Return our variables, less those that lead a child to the user's code or git index."""
    leaks = {"PYTHONPATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "ASV_PYTHONPATH"}
    leaks |= {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}
    return {name: value for name, value in os.environ.items() if name not in leaks}


def find_root(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel").strip())


def resolve(root: Path, name: str | None) -> Revision:
    """Find the commit of that name. None stands for the working tree."""
    if name is None:
        return Revision("HEAD", resolve(root, "HEAD").commit, working_tree=True)
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except ValueError:
        raise ValueError(
            f"{name!r} is not a commit in {root} (a shallow clone may need `git fetch --unshallow`)"
        ) from None
    return Revision(name, commit.strip())


def export(root: Path, revision: Revision, tree: Path) -> None:
    """Make `tree` a clone at that revision: builds often read their version from git."""
    _git(root, "clone", "--shared", "--no-checkout", str(root), str(tree))
    # A clone of a shallow repository shares no objects, and holds only its local branches.
    _git(tree, "fetch", "--update-shallow", "origin", revision.commit)
    if revision.working_tree:
        _git(tree, "reset", revision.commit)
        _copy_working_files(root, tree)
    else:
        _git(tree, "checkout", "--detach", revision.commit)
        for path, commit in _submodules(tree):
            if (root / path / ".git").exists():
                export(root / path, Revision(commit, commit), tree / path)
            else:
                _git(tree, "submodule", "update", "--init", "--recursive", "--", path)


def _copy_working_files(root: Path, tree: Path) -> None:
    """Copy tracked files as they are now, and untracked ones that git does not ignore."""
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in set(listed.split("\0")) - {""}:
        source, target = root / name, tree / name
        if source.is_symlink() or source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
        elif (source / ".git").exists():
            _copy_working_files(source, target)


def _submodules(tree: Path) -> list[tuple[str, str]]:
    entries = (line.partition("\t") for line in _git(tree, "ls-files", "-z", "-s").split("\0"))
    return [(path, info.split()[1]) for info, _, path in entries if info.startswith("160000")]


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, capture_output=True, env=clean_environment())
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip()
        raise ValueError(f"git {arguments[0]} failed in {folder.resolve()}: {cause}")
    return os.fsdecode(done.stdout)
