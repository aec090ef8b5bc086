"""The messages in a trial's end state. The judge reads them, so they are recorded in English and translated later."""

from evaluator_agent._util.translation import N_
from evaluator_agent.trajectory.parser_errors import reworded

FILE_PROBLEMS = {
    "broken": N_("The file is broken, or is not what its name says ({detail})."),
    "crashed": N_("The file crashed the program that reads it."),
    "cut_short": N_("The file holds too much text, so only its beginning was read."),
    "image": N_("The file is an image, and has no text."),
    "memory": N_("The file takes too much memory to read."),
    "no_package": N_("Reading the file needs the package {detail}, which is not installed."),
    "no_text": N_("The file has no text. Its pages are blank, or are pictures."),
    "not_regular": N_("This is not a regular file."),
    "not_text": N_("The file is not text."),
    "not_utf_8": N_("The file has {detail} bytes, and is not UTF-8 text."),
    "password": N_("The file needs a password."),
    "too_big": N_("The file has more than {detail} bytes, too many to read."),
    "too_big_for_text": N_("The file has {detail} bytes, too many to read at once."),
    "too_many": N_("The trial made too many files to read them all."),
    "too_slow": N_("The file took too long to read."),
    "unpacks_too_big": N_("The file unpacks to more than {detail} bytes, too many to read."),
}
# A message stands before any shorter one that it would also fit.
CHECK_FAILURES = {
    "command_said": N_("The command `{command}` should succeed, but exited with {code}. {output}"),
    "command": N_("The command `{command}` should succeed, but exited with {code}."),
    "exists": N_("There should be no file {path}, but there is."),
    "made_others": N_("The file {path} was not made. The agent made {made}."),
    "not_made": N_("The file {path} was not made."),
    "holds": N_("The file {path} should not hold {text}, but it does."),
    "lacks": N_("The file {path} should hold {text}, but it does not."),
    "not_checked": N_("{target} could not be checked: {problem}"),
}


def in_current_language(recorded: str) -> str:
    """Translates one of the messages above. Any other text stays as it is."""
    head, colon, last = recorded.rpartition(": ")  # a failed check may end in a file's problem
    return reworded(head + colon + reworded(last, FILE_PROBLEMS.values()), CHECK_FAILURES.values())
