"""What can go wrong."""


class Error(Exception):
    """The server could not be reached, or did not do what was asked."""


class Refused(Error):
    """The server answered with an error. The message is in its own words."""

    def __init__(self, detail: str, status: int = 0, code: str | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        """For a few refusals, the API's name for what would mend the request."""


class JobFailed(Error):
    """A job was accepted, and ended without a result."""


class UnfinishedWarning(UserWarning):
    """A solve stopped before it converged, for a reason that the caller did not ask for."""
