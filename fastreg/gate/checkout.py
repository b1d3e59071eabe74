"""What the gate asks of git: commits, and copies of them. The user's repository is only read."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_IF_SHALLOW = "a shallow clone may need `git fetch --unshallow`"


@dataclass(frozen=True)
class Revision:
    commit: str
    name: str = ""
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
    leaks |= {"PYTEST_XDIST_WORKER"}  # pytest-benchmark would switch itself off
    return {name: value for name, value in os.environ.items() if name not in leaks}


def find_root(folder: Path) -> Path:
    """Return the top of the working tree, or the repository itself if it is bare."""
    option = "--absolute-git-dir" if _is_bare(folder) else "--show-toplevel"
    return Path(_git(folder, "rev-parse", option).strip())


def enclosing_root(folder: Path) -> Path | None:
    """Return the repository that holds the folder, if there is one."""
    try:
        return find_root(folder)
    except ValueError:
        return None


def listed_files(folder: Path, *patterns: str) -> list[Path]:
    """List the tracked files that exist, and the untracked ones that git does not ignore."""
    options = "-z", "--cached", "--others", "--exclude-standard"
    names = set(_git(folder, "ls-files", *options, "--", *patterns).split("\0")) - {""}
    return [folder / name for name in sorted(names) if os.path.lexists(folder / name)]


def remotes(root: Path) -> list[str]:
    return [line.split()[1] for line in _git(root, "remote", "-v").splitlines() if " " in line]


def update_mirror(url: str, mirror: Path) -> None:
    """Make `mirror` a bare copy of the branches and tags at `url`, as they are now."""
    mirror.parent.mkdir(parents=True, exist_ok=True)
    try:
        if mirror.exists():
            refs = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
            _git(mirror, "fetch", "--prune", "origin", *refs)
        else:
            _git(mirror.parent, "clone", "--quiet", "--bare", "--", url, mirror.name)
    except ValueError as error:
        raise ValueError(
            f"{without_password(str(error))}\nName a local clone with --repo."
        ) from None


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)


def resolve(root: Path, name: str | None) -> Revision:
    """Find the commit of that name. None stands for the working tree, if there is one."""
    if name is None:
        return Revision(resolve(root, "HEAD").commit, "HEAD", working_tree=not _is_bare(root))
    try:
        commit = _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except ValueError:
        raise ValueError(f"{name!r} is not a commit in {root} ({_IF_SHALLOW})") from None
    return Revision(commit.strip(), name)


def merge_base(root: Path, base: Revision, head: Revision) -> Revision:
    try:
        commit = _git(root, "merge-base", base.commit, head.commit).strip()
    except ValueError:
        raise ValueError(f"{base} and {head} have no common ancestor ({_IF_SHALLOW})") from None
    return base if commit == base.commit else Revision(commit, f"the merge base with {base.name}")


def trailers(root: Path, base: Revision, head: Revision, key: str) -> list[str]:
    """List the values of a trailer in the messages of the commits that `head` adds to `base`."""
    form = f"--format=%(trailers:key={key},valueonly,unfold)"
    lines = rev_list(root, form, "--no-commit-header", f"{base.commit}..{head.commit}")
    return list(dict.fromkeys(line.strip() for line in lines if line.strip()))


def rev_list(root: Path, *arguments: str, commits: Sequence[str] = ()) -> list[str]:
    """Return the lines of `git rev-list`. Any number of `commits` may be added to its arguments."""
    return _git(
        root, "rev-list", "--ignore-missing", "--stdin", *arguments, "--", lines=commits
    ).split("\n")[:-1]


def describe_commits(root: Path, commits: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the date and subject of those commits that the repository has, ancestors first."""
    wanted = {commit for commit in commits if re.fullmatch("[0-9a-f]{40,64}", commit)}
    options = "--date-order", "--reverse", "--no-commit-header", "--format=%H %cI %s"
    lines = rev_list(root, *options, commits=list(wanted)) if wanted else []
    parts = (line.split(" ", 2) for line in lines)
    return {commit: (date, subject) for commit, date, subject in parts if commit in wanted}


def content_hash(revision: Revision, tree: Path) -> str:
    """Identify an exported tree: its files, and the tag from which a build may take its version."""
    described = revision.commit + _git(tree, "describe", "--tags", "--always")
    digest = hashlib.sha256(os.fsencode(described))
    for path in sorted(tree.rglob("*")) if revision.working_tree else ():
        name = path.relative_to(tree)
        if ".git" not in name.parts:
            content = path.read_bytes() if path.is_file() else b""
            link = path.readlink() if path.is_symlink() else ""
            digest.update(os.fsencode(f"{name} {link} {path.lstat().st_mode} {len(content)}"))
            digest.update(content)
    return digest.hexdigest()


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
                export(root / path, Revision(commit), tree / path)
            else:
                _git(tree, "submodule", "update", "--init", "--recursive", "--", path)


def _copy_working_files(root: Path, tree: Path) -> None:
    for source in listed_files(root):
        target = tree / source.relative_to(root)
        if source.is_symlink() or source.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, target, follow_symlinks=False)
        elif (source / ".git").exists():
            _copy_working_files(source, target)


def _submodules(tree: Path) -> list[tuple[str, str]]:
    entries = (line.partition("\t") for line in _git(tree, "ls-files", "-z", "-s").split("\0"))
    return [(path, info.split()[1]) for info, _, path in entries if info.startswith("160000")]


def _is_bare(folder: Path) -> bool:
    return _git(folder, "rev-parse", "--is-bare-repository").strip() == "true"


def _git(folder: Path, *arguments: str, lines: Sequence[str] = ()) -> str:
    given = "".join(f"{line}\n" for line in lines).encode()
    command = ["git", "-C", str(folder), *arguments]
    done = subprocess.run(command, input=given, capture_output=True, env=clean_environment())
    if done.returncode:
        cause = os.fsdecode(done.stderr).strip()
        raise ValueError(f"git {arguments[0]} failed in {folder.resolve()}: {cause}")
    return os.fsdecode(done.stdout)
