"""Waiting for messages with less latency than rclpy's executor, which still does everything else.

That executor builds a wait set, a task and a coroutine for each message, and hands over the oldest
message first.
"""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation

from sim2arm.ros.interface.messages import Taken

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef, unused-ignore]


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
            taken: Taken = []
            while pair := subscription.handle.take_message(subscription.msg_type, False):
                taken.append((pair[0], pair[1]["source_timestamp"]))
                if len(taken) > subscription.qos_profile.depth:
                    break  # a flood must not starve the timers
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
        # An entity that the executor may not run yet would be ready again at once.
        subscriptions, timers, clients, services = (
            [e.handle for e in kind if e in self._listeners or e.callback_group.can_execute(e)]
            for kind in (node.subscriptions, node.timers, node.clients, node.services)
        )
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
