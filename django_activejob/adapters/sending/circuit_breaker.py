"""Remember that a broker is down, so that nobody waits for it again and again."""
import time
from typing import Any, Callable, Collection, TypeVar

from django_activejob.arguments.masking import cut_secrets
from django_activejob.core.events import logger
from django_activejob.errors import BrokerUnavailable
from django_activejob.text import one_line, shorten

T = TypeVar("T")

# After a failure the broker is left alone for several times as long as that took, within these.
SHORTEST_REST, LONGEST_REST = 0.25, 6.0
REST_PER_SECOND_WAITED = 5


class CircuitBreaker:
    def __init__(
        self, name: str, errors: type[Exception] = Exception, secrets: Collection[str] = ()
    ) -> None:
        self._name, self._errors, self._secrets = name, errors, secrets
        self._trouble = ""
        self._rests_until = 0.0

    def call(self, request: Callable[..., T], *arguments: Any) -> T:
        """Raises BrokerUnavailable, at once while an outage is known."""
        began, trouble = time.monotonic(), self._trouble  # Another thread may clear that.
        if not trouble or began >= self._rests_until:
            if trouble:  # One thread finds out whether it is over.
                self._rests_until = began + LONGEST_REST
            try:
                result = request(*arguments)
            except self._errors as error:
                trouble = self._trip(error, waited=time.monotonic() - began)
            else:
                self._reset()
                return result
        # Outside the except block, so that no traceback shows the frames that hold a password.
        raise BrokerUnavailable(f"{self._name} cannot be used: {trouble}")

    def _trip(self, error: Exception, waited: float) -> str:
        text = cut_secrets(" ".join(f"{type(error).__name__}: {error}".split()), self._secrets)
        trouble = shorten(one_line(text), 300)
        is_news, self._trouble = not self._trouble, trouble
        rest = min(max(waited * REST_PER_SECOND_WAITED, SHORTEST_REST), LONGEST_REST)
        self._rests_until = time.monotonic() + rest
        if is_news:
            logger.warning("Waiting for %s: %s", self._name, trouble)
        return trouble

    def _reset(self) -> None:
        if self._trouble:
            self._trouble, self._rests_until = "", 0
            logger.warning("%s can be used again.", self._name)
