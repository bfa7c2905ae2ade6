"""A real bare git repository, changed through plumbing."""

import os
import subprocess
from pathlib import Path


class BareRepository:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "--bare", "--template=", "-b", "main")

    def run(self, *args, stdin=b"", by="acme"):
        identity = {"NAME": by, "EMAIL": f"{by}@example.com"}
        environment = {f"GIT_{role}_{k}": v for role in ("AUTHOR", "COMMITTER") for k, v in identity.items()}
        environment |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(self.directory)}
        return subprocess.run(["git", *args], input=stdin, capture_output=True, env=environment)

    def git(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def object(self, name):
        """Its id, kind and content, or None."""
        header, _, content = self.run("cat-file", "--batch", stdin=f"{name}\n".encode()).stdout.partition(b"\n")
        return None if header.endswith(b" missing") else (*header.decode().split()[:2], content[:-1])

    def tip(self, branch):
        found = self.object(f"refs/heads/{branch}")
        return found and found[0]

    def move(self, branch, new, old=""):
        return self.run("update-ref", f"refs/heads/{branch}", new, old).returncode == 0

    def tree(self, start, files):
        """`start` with these files; None deletes one."""
        (self.directory / "index").unlink(missing_ok=True)
        if start:
            self.git("read-tree", start)
        entries = "".join(
            f"0 {'0' * 40}\t{path}\0"
            if text is None
            else f"100644 {self.git('hash-object', '-w', '--stdin', stdin=text.encode())}\t{path}\0"
            for path, text in files.items()
        )
        self.git("update-index", "-z", "--index-info", stdin=entries.encode())
        return self.git("write-tree")

    def commit(self, tree, parents, message, by):
        return self.git("commit-tree", tree, *(f"-p{parent}" for parent in parents), stdin=message.encode(), by=by)

    def log(self, *revisions):
        """Oldest first."""
        fields = self.git("log", "-z", "--reverse", "--format=%H%x00%T%x00%P%x00%an%x00%B", *revisions).split("\0")
        rows = zip(*[iter(fields)] * 5, strict=False)
        return [dict(zip(("sha", "tree", "parents", "author", "message"), row, strict=True)) for row in rows]

    def entries(self, tree):
        rows = (row.split(None, 3) for row in self.git("ls-tree", "-z", tree).split("\0") if row)
        return [dict(zip(("mode", "type", "sha", "path"), row, strict=True)) for row in rows]

    def merged(self, base, head, method, message, by, author):
        """The commit that merging `head` into `base` gives."""
        if method == "rebase":
            for commit in self.log(f"{base}..{head}"):
                changed = self.git("diff-tree", "-r", "-z", "--name-only", f"{commit['sha']}^", commit["sha"])
                found = {path: self.object(f"{commit['sha']}:{path}") for path in changed.split("\0") if path}
                tree = self.tree(base, {path: blob and blob[2].decode() for path, blob in found.items()})
                base = self.commit(tree, [base], commit["message"], commit["author"])
            return base
        tree = self.git("merge-tree", "--write-tree", base, head)
        return (
            self.commit(tree, [base, head], message, by)
            if method == "merge"
            else self.commit(tree, [base], message, author)
        )
