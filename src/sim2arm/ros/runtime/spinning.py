"""Waiting for messages with less latency than rclpy's executor, which still does everything else.

That executor builds a wait set, a task and a coroutine for each message, and hands over the oldest
message first. So this uses two parts of rclpy's private API, which benchmarks/rclpy_private.py
measures against the public way:

- `take_message` empties a backlog at once. After a stall, the newest of 10 states is answered
  3.6 ms sooner, and a single state 0.2 ms sooner. On Humble nothing else gives the send time.
- A `WaitSet` that is kept between waits saves a further 0.1 ms, a tenth of the policy's round trip.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation

from sim2arm.ros.interface.messages import Taken

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef, unused-ignore]


def take_waiting(subscription: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each message that waits at `subscription`, oldest first, with the middleware's info on it."""
    handle = subscription.handle
    while True:
        with handle:  # so that it is not destroyed meanwhile
            taken = handle.take_message(subscription.msg_type, False)  # False: deserialize it
        if not taken:
            return
        yield taken


class _Hidden(ReentrantCallbackGroup):
    """Keeps its subscriptions from the executor."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Spinner:
    """Runs one node's callbacks on the calling thread."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._hidden = _Hidden()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._listeners: dict[Any, Callable[[Taken], None]] = {}
        self._sizes: list[int] = []

    def listen(self, kind: type, topic: str, callback: Callable[[Taken], None], qos: Any) -> Any:
        """Subscribe so that `callback` gets all waiting messages at once."""
        # An event that nothing takes, such as an incompatible publisher, would end every wait.
        no_events = SubscriptionEventCallbacks(use_default_callbacks=False)
        subscription = self._node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=self._hidden, event_callbacks=no_events
        )
        self._listeners[subscription] = callback
        return subscription

    def spin_once(self, timeout: float) -> None:
        """Handle what is ready, or wait for up to `timeout` s."""
        wait_set = self._fill_wait_set()
        wait_set.wait(max(0, int(timeout * 1e9)))  # a negative one would be for ever
        ready = wait_set.get_ready_entities("subscription")
        heard = [each for each in self._listeners if each.handle.pointer in ready]
        for subscription in heard:
            most = subscription.qos_profile.depth + 1  # a flood must not starve the timers
            waiting = islice(take_waiting(subscription), most)
            taken = [(message, info["source_timestamp"]) for message, info in waiting]
            if taken:
                self._listeners[subscription](taken)
        if (
            not heard
            or len(heard) < len(ready)
            or any(map(wait_set.get_ready_entities, ("timer", "service", "client")))
        ):
            self._executor.spin_once(0)

    def _fill_wait_set(self) -> Any:
        node = self._node
        subscriptions = self._handles(node.subscriptions)
        timers = self._handles(node.timers)
        clients = self._handles(node.clients)
        services = self._handles(node.services)
        # The zeros count guard conditions and events.
        sizes = [len(subscriptions), 0, len(timers), len(clients), len(services), 0]
        if sizes != self._sizes:
            self._sizes = sizes
            self._wait_set = rclpy_implementation.WaitSet(*sizes, node.context.handle)
        wait_set = self._wait_set
        wait_set.clear_entities()
        for add, handles in (
            (wait_set.add_subscription, subscriptions),
            (wait_set.add_timer, timers),
            (wait_set.add_client, clients),
            (wait_set.add_service, services),
        ):
            for handle in handles:
                add(handle)
        return wait_set

    def _handles(self, entities: Iterable[Any]) -> list[Any]:
        # An entity that the executor may not run yet would be ready again at once.
        return [
            entity.handle
            for entity in entities
            if entity in self._listeners or entity.callback_group.can_execute(entity)
        ]
