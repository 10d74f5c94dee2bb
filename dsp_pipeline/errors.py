"""Expected failures. Each message names the cause and the remedy, and holds no secret."""


class PipelineError(Exception):
    """Work that could not be done. The command line prints the message and exits with 1."""

    exit_code = 1


class ConfigError(PipelineError):
    """Settings that are wrong or do not fit the databases, found before any write."""

    exit_code = 2

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        lines = [f"The configuration has {len(problems)} problems:", *problems]
        super().__init__(problems[0] if len(problems) == 1 else "\n  - ".join(lines))


class ServiceError(PipelineError):
    """A database, the object storage or another server is unreachable or refuses."""


class GuardError(PipelineError):
    """A safety limit stopped the work: too many rejects or deletes, or another run's lock."""
