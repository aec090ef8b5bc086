"""A suite's `environment`: what a skill needs in order to run. It only asks; the user's options grant."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite.fields import FileModel, Many

# A package is a name in a registry. A URL, a path or an option could have the installer run code outside the sandbox.
PIP_PACKAGE = re.compile(r"(?P<name>[A-Za-z0-9][\w.-]*)(\[[\w., -]*\])? *(?P<version>[<>=!~]=?[\w.*+!<>=~, ]+)?", re.A)
NPM_PACKAGE = re.compile(r"(?P<name>(@\w[\w.-]*/)?\w[\w.-]*)(@(?P<version>[\w^~<>=*][\w.^~<>=*|+ -]*))?", re.A)
PROGRAM = re.compile(r"\w[\w.+-]*", re.A)
VARIABLE = re.compile(r"[A-Za-z_]\w*", re.A)
_HOST = re.compile(r"(https?://)?(\*\.)?\w[\w-]*(\.[\w-]+)*(:\d{1,5})?/?", re.A)


def _matching(pattern: re.Pattern[str], message: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not pattern.fullmatch(text):
            raise ValueError(t(message, text=text))
        return text

    return check


_pip_package = _matching(
    PIP_PACKAGE, N_("'{text}' is not a package's name with an optional version, as in openpyxl>=3.1.")
)
_npm_package = _matching(NPM_PACKAGE, N_("'{text}' is not a package's name with an optional version, as in docx@9."))
_program = _matching(
    PROGRAM, N_("'{text}' is not a program's name. Write it with no folder or arguments, as in soffice.")
)
_variable = _matching(VARIABLE, N_("'{text}' is not a variable's name. Write the name alone, as in CRM_TOKEN."))
_host = _matching(_HOST, N_("'{text}' is not a host. Write it as api.example.com, *.example.com or localhost:8080."))


class Environment(FileModel):
    """What a skill needs in order to run."""

    pip: Many[Annotated[str, AfterValidator(_pip_package)]] = ()  # installed by --install
    npm: Many[Annotated[str, AfterValidator(_npm_package)]] = ()
    programs: Many[Annotated[str, AfterValidator(_program)]] = ()
    env: Many[Annotated[str, AfterValidator(_variable)]] = ()  # granted by --allow-env
    hosts: Many[Annotated[str, AfterValidator(_host)]] = ()  # granted by --allow-host
