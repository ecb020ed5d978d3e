"""A node that runs a script against the others, and never waits for them for ever."""

import time
from collections.abc import Callable
from typing import Any

from sim2arm.errors import InputError, RunError
from sim2arm.ros.runtime.node import BaseNode

_FIRST_RETRY = 0.25  # s
_QUIET = 2.0  # s of waiting after which it says for what
_STARTING = 6  # timeouts that a node may take to start: its first run compiles the simulator


class ClientNode(BaseNode):
    """A stop signal raises KeyboardInterrupt from its waits."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.timeout = self.setting("timeout", 15.0, "s after which a silent node counts as dead")
        if self.timeout <= 0:
            raise InputError(f"timeout must be positive, not {self.timeout:g}")
        self._awaited: set[str] = set()

    def spin_unless_stopped(self, done: Callable[[], object], timeout: float) -> bool:
        """`spin_until`, which a signal interrupts."""
        finished = self.spin_until(lambda: self.signals or done(), timeout)
        if self.signals:
            raise KeyboardInterrupt
        return finished

    def wait_for(
        self,
        peer: str,
        done: Callable[[], object],
        ask: Callable[[], None] = lambda: None,
        starting: bool = False,
    ) -> None:
        """Call `ask` at growing intervals until `done()`, or raise a RunError that names `peer`."""
        timeout = self.timeout * (_STARTING if starting else 1)
        deadline = time.monotonic() + timeout
        interval = _FIRST_RETRY
        while (left := deadline - time.monotonic()) > 0:
            ask()
            if self.spin_unless_stopped(done, min(interval, left)):
                return
            interval *= 1.5
            if timeout - left + interval > _QUIET and peer not in self._awaited:
                self._awaited.add(peer)
                self.get_logger().info(f"waiting for {peer}")
        raise RunError(
            f"{peer} in {self.get_namespace()} has not answered for {timeout:g} s. "
            f"`sim2arm doctor` may say why"
        )

    def call(self, peer: str, client: Any, **request: Any) -> Any:
        """The reply to the last of as many requests as it takes, so they must be safe to repeat."""
        futures: list[Any] = []

        def ask() -> None:
            if futures:
                client.remove_pending_request(futures[-1])
            futures.append(client.call_async(client.srv_type.Request(**request)))

        self.wait_for(peer, lambda: futures[-1].done(), ask)
        return futures[-1].result()
