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


class PartitionError(ConfigError):
    """A run is asked for a state or an inference that does not exist, or for an ambiguous name."""


class ServiceError(PipelineError):
    """A database, the object storage or another server is unreachable or refuses."""


class NotLoadedError(ServiceError):
    """The targets are well, but no migration has filled them yet."""


class OutdatedError(NotLoadedError):
    """The pipeline's own tables are missing or of an earlier release. Any run upgrades them."""


class GuardError(PipelineError):
    """A safety limit stopped the work: too many rejects or deletes, or another run's lock."""


def shorten(text: str, characters: int = 400) -> str:
    """For a value, or a library's message that quotes one: it may be of any length."""
    if len(text) <= characters:
        return text
    return f"{text[: characters * 3 // 4]}[...]{text[-characters // 5 :]}"


class DeleteGuardError(GuardError):
    """Rows look deleted, but an operator has to confirm that they are."""


class ChangeGuardError(GuardError):
    """Many rows change drastically or are rejected, but an operator may confirm that."""


class RestoreError(GuardError):
    """A restore has lost something for good, and an operator has to confirm that they know."""


def counted(number: int, thing: str, plural: str = "") -> str:
    """Gives `1 row` or `1,200 rows`."""
    return f"{number:,} {thing if number == 1 else plural or thing + 's'}"
