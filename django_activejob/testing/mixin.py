"""``self.jobs``, for Django's test cases."""
from contextlib import ExitStack
from typing import Any, ClassVar
from unittest import TestCase

from django_activejob.testing.jobs import Jobs


class JobTestMixin:
    """Gives each test an empty ``self.jobs``. No job of the class reaches a real adapter::

    class CheckoutTests(JobTestMixin, TestCase):
        def test_a_receipt_is_sent(self):
            self.client.post("/checkout/")
            self.jobs.assert_enqueued(SendReceipt)
    """

    # On the class, since a parallel run pickles the instance when a subtest fails.
    jobs: ClassVar[Jobs] = Jobs()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if TestCase in cls.__mro__[: cls.__mro__.index(JobTestMixin)]:
            raise TypeError(
                "JobTestMixin has no effect after TestCase. "
                f"Put it first, as in class {cls.__name__}(JobTestMixin, TestCase)."
            )

    @classmethod
    def setUpClass(cls: Any) -> None:
        """``setUpTestData`` may enqueue too."""
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        stack.enter_context(cls.jobs.recording())
        super().setUpClass()  # type: ignore[misc]

    def run(self, result: Any = None) -> Any:
        """Here and not in ``setUp``, which a test case may override without calling it."""
        with self.jobs.recording():
            return super().run(result)  # type: ignore[misc]
