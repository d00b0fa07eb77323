"""Checks, with kazoo outside read-only mode, a replica at argv[2] of the server at argv[1]."""

import queue
import sys

from kazoo.client import KazooClient
from kazoo.exceptions import NotReadOnlyCallError
from kazoo.protocol.states import EventType, KazooState, WatchedEvent
from kazoo.retry import KazooRetry

PATIENCE = 60  # Seconds.


def main() -> None:
    member = KazooClient(sys.argv[1])
    replica = KazooClient(sys.argv[2], connection_retry=KazooRetry(max_tries=-1, max_delay=0.2))
    member.start(PATIENCE)
    replica.start(PATIENCE)
    session = replica.client_id
    states: queue.Queue[str] = queue.Queue()
    events: queue.Queue[WatchedEvent] = queue.Queue()
    replica.add_listener(states.put)

    assert replica.exists("/kazoo", watch=events.put) is None
    member.create("/kazoo", b"up", ephemeral=True)
    assert events.get(timeout=PATIENCE).type == EventType.CREATED
    try:
        replica.delete("/kazoo")
    except NotReadOnlyCallError:
        print("restart the server", flush=True)
    else:
        raise AssertionError("a write went through")

    assert states.get(timeout=PATIENCE) == KazooState.SUSPENDED
    assert states.get(timeout=PATIENCE) == KazooState.CONNECTED
    assert replica.client_id == session
    assert replica.get("/kazoo", watch=events.put)[0] == b"up"
    member.stop()
    assert events.get(timeout=PATIENCE).type == EventType.DELETED
    replica.stop()


main()
