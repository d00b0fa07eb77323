"""Checks the server at argv[1] with kazoo and its recipes."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue

from kazoo import exceptions
from kazoo.client import KazooClient, KazooState
from kazoo.protocol.states import WatchedEvent
from kazoo.retry import KazooRetry
from kazoo.security import make_digest_acl

PATIENCE = 60  # Seconds.


@contextmanager
def session() -> Iterator[KazooClient]:
    client = KazooClient(
        sys.argv[1],
        timeout=PATIENCE,
        connection_retry=KazooRetry(max_tries=-1, max_delay=0.5),
        command_retry=KazooRetry(max_tries=-1, delay=0.01, max_delay=0.05),
    )
    client.start(PATIENCE)
    try:
        yield client
    finally:
        client.stop()
        client.close()


@contextmanager
def raises(error: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error:
        return
    raise AssertionError(f"no {error.__name__}")


def in_sessions(count: int, work: Callable[[KazooClient], None]) -> None:
    """Runs work in several sessions at once."""

    def run(_: int) -> None:
        with session() as client:
            work(client)

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(run, range(count)))


def set_unraced(client: KazooClient, path: str) -> None:
    """Fails if someone else writes path between the read and the write."""
    client.set(path, b"", version=client.exists(path).version)


def check_znodes(zk: KazooClient) -> None:
    assert zk.command(b"ruok") == "imok"
    path, stat = zk.create("/app/job-", b"one", sequence=True, makepath=True, include_data=True)
    assert (path, stat.dataLength) == ("/app/job-0000000000", 3)
    assert zk.set(path, b"two", version=0).version == 1
    assert zk.get(path)[0] == b"two"
    assert zk.get_children("/app") == ["job-0000000000"]
    with raises(exceptions.BadVersionError):
        zk.delete(path, version=0)
    with raises(exceptions.NotEmptyError):
        zk.delete("/app")
    zk.delete("/app", recursive=True)
    assert zk.exists("/app") is None


def check_acl(zk: KazooClient) -> None:
    zk.create("/secret", b"s", acl=[make_digest_acl("ann", "secret", all=True)])
    with raises(exceptions.NoAuthError):
        zk.get("/secret")
    zk.add_auth("digest", "ann:secret")
    assert zk.get("/secret")[0] == b"s"


def check_transactions(zk: KazooClient) -> None:
    failing = zk.transaction()
    failing.create("/txn")
    failing.check("/txn", 1)
    failing.delete("/txn")
    assert [type(result) for result in failing.commit()] == [
        exceptions.RolledBackError,
        exceptions.BadVersionError,
        exceptions.RuntimeInconsistency,
    ]
    passing = zk.transaction()
    passing.create("/txn")
    passing.set_data("/txn", b"x", version=0)
    path, stat = passing.commit()
    assert (path, stat.version) == ("/txn", 1)


def check_watches(zk: KazooClient) -> None:
    values: Queue[bytes | None] = Queue()
    zk.DataWatch("/watched", lambda data, _stat: values.put(data))
    assert values.get(timeout=PATIENCE) is None
    zk.create("/watched", b"one")
    assert values.get(timeout=PATIENCE) == b"one"
    zk.set("/watched", b"two")
    assert values.get(timeout=PATIENCE) == b"two"

    listings: Queue[list[str]] = Queue()
    zk.ChildrenWatch("/watched", listings.put)
    assert listings.get(timeout=PATIENCE) == []
    with session() as other:
        other.create("/watched/member", ephemeral=True)
        assert listings.get(timeout=PATIENCE) == ["member"]
    assert listings.get(timeout=PATIENCE) == []


def check_lock(zk: KazooClient) -> None:
    def work(client: KazooClient) -> None:
        for _ in range(10):
            with client.Lock("/lock"):
                set_unraced(client, "/locked")

    zk.create("/locked")
    in_sessions(4, work)
    assert zk.exists("/locked").version == 40


def check_election(zk: KazooClient) -> None:
    leading, resign = threading.Event(), threading.Event()

    def lead() -> None:
        leading.set()
        assert resign.wait(PATIENCE)

    terms: list[str] = []
    with session() as first, ThreadPoolExecutor(2) as pool:
        first_term = pool.submit(first.Election("/election", "first").run, lead)
        assert leading.wait(PATIENCE)
        joined: Queue[WatchedEvent] = Queue()
        zk.get_children("/election", watch=joined.put)
        election = zk.Election("/election", "second")
        second_term = pool.submit(election.run, terms.append, "second")
        joined.get(timeout=PATIENCE)
        assert (election.contenders(), terms) == (["first", "second"], [])
        resign.set()
        first_term.result(PATIENCE)
        second_term.result(PATIENCE)
    assert terms == ["second"]


def check_counter(zk: KazooClient) -> None:
    def work(client: KazooClient) -> None:
        counter = client.Counter("/counter")
        for _ in range(10):
            counter += 1

    in_sessions(4, work)
    assert zk.Counter("/counter").value == 40


def check_queues(zk: KazooClient) -> None:
    queue = zk.Queue("/queue")
    queue.put(b"second")
    queue.put(b"third")
    queue.put(b"first", priority=1)
    assert [queue.get() for _ in range(4)] == [b"first", b"second", b"third", None]

    locking = zk.LockingQueue("/locking")
    locking.put_all([b"a", b"b"])
    with session() as crashing:
        assert crashing.LockingQueue("/locking").get(PATIENCE) == b"a"
    assert locking.get(PATIENCE) == b"a"
    assert locking.consume()
    assert len(locking) == 1


def check_restart(zk: KazooClient) -> None:
    states: Queue[str] = Queue()
    zk.add_listener(states.put)
    session_id = zk.client_id[0]
    zk.create("/live", ephemeral=True)
    print("restart the server", flush=True)
    assert states.get(timeout=PATIENCE) == KazooState.SUSPENDED
    assert states.get(timeout=PATIENCE) == KazooState.CONNECTED
    assert zk.exists("/live").ephemeralOwner == zk.client_id[0] == session_id


def main() -> None:
    for check in (
        check_znodes,
        check_acl,
        check_transactions,
        check_watches,
        check_lock,
        check_election,
        check_counter,
        check_queues,
        check_restart,
    ):
        with session() as zk:
            check(zk)


if __name__ == "__main__":
    main()
