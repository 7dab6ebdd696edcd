"""What the SDK raises."""


class GloveboxError(Exception):
    """A refusal. If one from the kernel is not caught, the call fails with its `code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class ExecError(GloveboxError):
    """A program was refused or stopped. It has what the program had printed by then."""

    stdout = ""
    stderr = ""


class FetchError(ConnectionError):
    """The network failed, or a redirect could not be followed."""

    code = "NETWORK_ERROR"
