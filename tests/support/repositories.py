"""Git repositories on loopback, over git's own HTTP protocol."""

import logging
import threading
from wsgiref.simple_server import WSGIRequestHandler, make_server

from dulwich import index, porcelain, web
from dulwich.objects import Blob, Commit
from dulwich.repo import Repo
from dulwich.server import DictBackend

from support.standins import write


def commit_local_files(root, files, message):
    """Write `files` and commit them in the repository at `root`. Return the commit's id."""
    write(root, files)
    with Repo(root) as repo:
        porcelain.add(repo, [root / name for name in files])
        user = b"User <user@localhost>"
        return porcelain.commit(repo, message.encode(), user, committer=user)


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Repositories:
    def __init__(self, folder):
        logging.getLogger("dulwich").setLevel(logging.ERROR)
        self._folder, self._repos = folder, {}
        application = web.make_wsgi_chain(DictBackend(self._repos))
        self._server = make_server("127.0.0.1", 0, application, handler_class=_Quiet)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for repo in self._repos.values():
            repo.close()

    def url(self, name):
        return f"http://127.0.0.1:{self._server.server_port}/{name}"

    def commit(self, name, files, tag=None):
        """Make these files the repository's newest version, and return the commit's id."""
        if f"/{name}" not in self._repos:
            (self._folder / name).mkdir(parents=True)
            self._repos[f"/{name}"] = Repo.init_bare(self._folder / name)
        repo = self._repos[f"/{name}"]
        blobs = {
            path.encode(): Blob.from_string(text.encode() if isinstance(text, str) else text)
            for path, text in files.items()
        }
        repo.object_store.add_objects([(blob, None) for blob in {b.id: b for b in blobs.values()}.values()])
        commit = Commit()
        commit.tree = index.commit_tree(repo.object_store, [(p, b.id, 0o100644) for p, b in blobs.items()])
        commit.parents = list(filter(None, [repo.refs.follow(b"HEAD")[1]]))
        commit.author = commit.committer = b"Test <test@localhost>"
        commit.author_time = commit.commit_time = commit.author_timezone = commit.commit_timezone = 0
        commit.message = b"A version"
        repo.object_store.add_object(commit)
        for ref in (b"HEAD", *([f"refs/tags/{tag}".encode()] if tag else [])):
            repo.refs[ref] = commit.id
        return commit.id.decode()
