"""What a judge can see of a trial's output files, and whether its verdict rests on one that it cannot."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import t
from evaluator_agent.scoring.recorded_text import in_current_language
from evaluator_agent.trajectory.outputs import OutputFile, image_url

MAX_IMAGES = 8
_ABOUT_LOOKS = re.compile(
    r"\b(?:image|picture|photo\w*|chart|plot|graph|graphic|figure|diagram|screenshot|logo|icon|poster|banner|art\w*k"
    r"|illustration|drawing|thumbnail|animation|visual\w*|colou?r\w*|ax[ie]s|legend|bar|pixel|layout|font|background"
    r"|look|red|green|blue|yellow|orange|purple|black|white)s?\b|图|照片|海报|[颜配红绿蓝黄]色|坐标轴|排版|字体|背景",
    re.IGNORECASE,
)


class Sight(Struct):
    """One model's sight of the files. They are numbered from 1, as in the prompt."""

    files: Sequence[OutputFile] = ()
    images: dict[int, str] = {}  # the data URL of each that is attached

    @property
    def unseen(self) -> dict[int, OutputFile]:
        numbered = enumerate(self.files, 1)
        return {n: file for n, file in numbered if file.problem or (file.kind == "image" and n not in self.images)}

    def notes(self, owner: str = "the agent") -> Iterator[str]:
        """Lines for the prompt. They name files by number, so they may stand outside the fence."""
        if self.images:
            yield f"Attached in this order, as data, are the images of {owner}: file {_numbers(list(self.images))}."
        if unseen := list(self.unseen):
            yield (
                f"You cannot see what is in these files of {owner}: {_numbers(unseen)}. Take them neither for empty "
                "nor for right. A broken file is a fault in the work."
            )

    def needed_for(self, expectations: Sequence[str]) -> list[OutputFile]:
        """The unseen files that these sentences may be about. It errs towards naming a file."""
        unseen, text = self.unseen, "\n".join(expectations).lower()
        seen = {_suffix(file) for number, file in enumerate(self.files, 1) if number not in unseen}

        def is_needed(file: OutputFile) -> bool:
            if PurePosixPath(file.path).name.lower() in text:
                return True
            if _suffix(file) in seen:  # it may be a scrap beside the real work
                return False
            is_about_it = file.kind == "document" or (file.kind == "image" and _ABOUT_LOOKS.search(text))
            return bool(is_about_it or not seen or _suffix(file)[1:] in re.findall("[a-z0-9]+", text))

        return list(filter(is_needed, unseen.values())) if text else []


def look_at(files: Sequence[OutputFile], previews: Path | None, most: int = MAX_IMAGES) -> Sight:
    """Attach the first few images from the folder `previews`, which is None for a model that cannot see."""
    found = [(n, previews / Path(file.image).name) for n, file in enumerate(files, 1) if previews and file.image]
    return Sight(files, {n: image_url(preview) for n, preview in [each for each in found if each[1].is_file()][:most]})


def describe_unseen(files: Sequence[OutputFile]) -> str:
    """Why a verdict that rests on these files does not count, and the fix."""
    problems = {file.path: in_current_language(file.problem) for file in files if file.problem}
    if unread := [t("{name} ({remark})", name=path, remark=problem) for path, problem in problems.items()]:
        return t(
            "It depends on files that could not be read: {files}. Check them with `command_succeeds`.",
            files=listed(unread),
        )
    return t(
        "It depends on images that the judge was not shown: {files}. Name a judge that sees images. If "
        "this one does, say so with --judge-images, or with `images: true` under `judge`.",
        files=listed([file.path for file in files]),
    )


def _suffix(file: OutputFile) -> str:
    return PurePosixPath(file.path).suffix.lower()


def _numbers(numbers: list[int]) -> str:
    is_long_run = len(numbers) > 3 and numbers[-1] - numbers[0] == len(numbers) - 1
    return f"{numbers[0]} to {numbers[-1]}" if is_long_run else ", ".join(map(str, numbers))
