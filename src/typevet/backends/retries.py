"""When a failed call is tried again, and when the server counts as gone."""

import time
from collections.abc import Callable

import tenacity

from typevet.errors import BackendError, TransientError

_ATTEMPTS = 10
_ATTEMPTS_WHEN_UNREACHABLE = 6
_ATTEMPTS_WHEN_THROTTLED = 100
_ATTEMPTS_WHEN_TIMED_OUT = 5
_ATTEMPTS_AT_A_LOOKUP = 3
_SECONDS_OF_TIMEOUTS = 200.0
_RATE_WINDOW_SECONDS = 70.0  # providers count requests by the minute
_LONGEST_WAIT_FOR_NOTHING = 300.0
LONGEST_RETRY_AFTER = 120.0
_backoff = tenacity.wait_random_exponential(multiplier=0.1, max=4)


class CallTimedOut(TransientError):
    """Lowers concurrency like a 429, since a queue is the usual cause, but gets fewer attempts."""

    def __init__(self, message: str) -> None:
        super().__init__(message, throttled=True)


def retrying(
    last_success: Callable[[], float] = lambda: 0.0, pause: Callable[[float], None] = time.sleep
) -> tenacity.Retrying:
    """`last_success` is when any call to this server last worked, on the monotonic clock."""

    def give_up(state: tenacity.RetryCallState) -> bool:
        fault, attempts = _fault(state), state.attempt_number
        if isinstance(fault, CallTimedOut):
            slow = attempts > 1 and (state.seconds_since_start or 0) > _SECONDS_OF_TIMEOUTS
            return slow or attempts >= _ATTEMPTS_WHEN_TIMED_OUT
        quiet = time.monotonic() - max(last_success(), state.start_time)
        if fault.retry_after and quiet + fault.retry_after > _LONGEST_WAIT_FOR_NOTHING:
            return True  # a daily quota, or maintenance
        if fault.throttled:
            spent = attempts >= _ATTEMPTS and quiet > _RATE_WINDOW_SECONDS
            return spent or attempts >= _ATTEMPTS_WHEN_THROTTLED
        if fault.unreachable and last_success() < state.start_time:
            return attempts >= _ATTEMPTS_WHEN_UNREACHABLE
        return attempts >= _ATTEMPTS

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TransientError),
        wait=_wait,
        stop=give_up,
        sleep=pause,
        reraise=True,
    )


def persistently[Result](look_up: Callable[[], Result]) -> Result:
    """For one of a step's several free calls. Else the step would fail whenever one of them did."""

    def is_a_hiccup(error: BaseException) -> bool:
        return isinstance(error, TransientError) and not (
            error.throttled or error.unreachable or error.retry_after
        )

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_a_hiccup),
        wait=_wait,
        stop=tenacity.stop_after_attempt(_ATTEMPTS_AT_A_LOOKUP),
        reraise=True,
    )(look_up)


def insist[Result](call: Callable[[], Result]) -> Result:
    """For a call outside the runner, which nothing can go on without."""
    try:
        return retrying()(call)
    except TransientError as error:
        raise BackendError(str(error)) from None


def _fault(state: tenacity.RetryCallState) -> TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, TransientError)
    return error


def _wait(state: tenacity.RetryCallState) -> float:
    return min(_fault(state).retry_after or 0.0, LONGEST_RETRY_AFTER) + _backoff(state)
