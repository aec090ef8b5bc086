"""Decides which column of a data set fills which field of a case, by its usual names or as the user says."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.formatting import listed, one_line
from evaluator_agent._util.tables import column_key
from evaluator_agent._util.translation import sentences, t

Columns = Mapping[str, str]  # a field of a case, and the column or template that fills it

PLACEHOLDER = re.compile(r"\{\{\s*(.+?)\s*\}\}")
# A sheet is data, so no check that runs code is among these.
CHECKS = (
    *("tools_called", "tool_sequence", "calls", "no_forbidden_tool", "no_tools", "pauses_before", "retrieved"),
    *("final_contains", "final_not_contains", "final_matches", "final_json_schema", "rubric"),
    *("max_tool_calls", "max_tokens", "max_seconds", "end_state", "final_state", "final_store"),
)

# For each field, its usual names. One of an earlier group wins, and two of one group are ambiguous.
_USUAL_NAMES: dict[str, Sequence[str]] = {
    "task_description": (
        "task_description",
        "question questions query input inputs prompt instruction user_input user_query user_message user_question "
        "user_prompt input_text question_text problem utterance messages q "
        "问题 题目 提问 用户问题 用户提问 用户输入 输入 测试问题 评测问题 问题描述 问题内容 输入内容 测试输入 "
        "题干 问句 问 查询 指令 提示词 标准问 标准问题 任务描述 問題 題目",
        "task request ask message text user human turns conversation 任务 请求 用户 测试用例 测试内容 文本",
    ),
    "expected_result": (
        "expected_result",
        "expected expected_output expected_answer expected_response expected_outcome reference references "
        "reference_answer reference_output reference_outputs reference_response ground_truth ground_truths "
        "ground_truth_answer gold gold_answer golden_answer correct_answer best_answer ideal ideal_answer target "
        "expectations "
        "参考答案 标准答案 正确答案 期望答案 预期答案 期望结果 预期结果 期望输出 预期输出 期望回答 预期回答 "
        "期望回复 预期回复 参考回答 参考回复 标准回答 标准回复 參考答案 標準答案",
        "answer answers final_answer std_answer 答案",
        "response output outputs completion reply assistant solution a 回答 回复 答复 输出 答",
        "label",
    ),
    # Not a row number, such as "No." or "序号", which changes when a row is inserted.
    "id": (
        "id",
        "case_id test_id test_case_id question_id example_id sample_id qid 编号 用例编号 用例id 问题id 问题编号",
    ),
    "name": ("__description case_name test_name 用例名称 用例标题",),
    "ability_tags": ("ability_tags", "tags tag 标签 能力标签", "category categories 类别 分类", "类型 问题类型"),
    "scenario": ("scenario 场景",),
    "difficulty": ("difficulty 难度",),
    "system": ("system system_prompt 系统提示 系统提示词",),
    "history": ("history chat_history 历史对话 对话历史",),
    "choices": ("choices options 选项",),
    "attachments": ("attachments 附件",),
    "reference_path": ("reference_path",),
    "metadata": ("metadata",),
    "relevant_documents": ("relevant_documents relevant_docs 相关文档",),
    "state": (),
    "set": (),
    "source": (),
    "timeout": (),
    **{name: (name,) for name in CHECKS},
    "tools_called": ("expected_tools expected_tool 预期工具 期望工具", "tools_called"),
    "final_contains": ("final_contains must_contain expected_keywords 必须包含 答案关键词",),
    "final_not_contains": ("final_not_contains must_not_contain 不得包含 不能包含",),
    "rubric": ("rubric rubrics 评分标准 评判标准",),
}
_GROUPS = {field: [set(map(column_key, each.split())) for each in groups] for field, groups in _USUAL_NAMES.items()}
_REFUSED_IF_AMBIGUOUS = ("task_description", "expected_result", *CHECKS)
# How LangSmith and promptfoo mark what goes in and what should come out.
_INPUT = re.compile(r"(inputs?|vars)[._]", re.IGNORECASE)
_OUTPUT = re.compile(r"(reference_)?outputs?[._]", re.IGNORECASE)
_LIKE_AN_ANSWER = re.compile("answer|expect|truth|答案|预期|期望|回答|回复", re.IGNORECASE)
_ROW_NUMBER = re.compile(
    r"#|no\.?|nr\.?|s/?n|s\.no\.?|seq|idx|index|row(no|num|number)?|column1|unnamed0|序号|序號|行号|题号"
)
_TOTALS = ("total", "合计", "总计")
_OUTPUT_GROUPS = ("outputs", "reference_outputs")


class NoQuestion(EvaluatorError):
    """No column holds what the agent is asked."""


class Layout(NamedTuple):
    """What the columns of one table mean."""

    sources: dict[str, str]  # by field: a column, a group of columns such as `inputs`, or a template
    given: Columns  # the part of `sources` that the user stated
    options: list[str]  # columns A, B, C... of a multiple-choice question
    special: list[str]  # promptfoo's
    other: list[str]  # these become metadata
    required: list[str]  # a row with none of these is no case

    def is_unused(self, cells: Mapping[str, Any]) -> bool:
        """Whether the row has no question and expects nothing, as a heading, a total or a row only numbered."""
        filled = [cells[column] for column in self.required if cells.get(column)]
        return not filled or (len(self.required) > len(filled) == 1 and str(filled[0]).casefold() in _TOTALS)


def known_names(given: Columns) -> set[str]:
    """The names by which a header is recognised."""
    stated = {name for source in given.values() for name in PLACEHOLDER.findall(source) or [source] if name}
    usual = {name for groups in _GROUPS.values() for group in groups for name in group if len(name) > 1}
    # Words as common as "user" or "a" may be a row's values.
    return (usual - _GROUPS["task_description"][-1]) | stated | {"__expected"}


def choose_columns(origin: str, columns: list[str], given: Columns) -> Layout:
    """Raises EvaluatorError, with the columns and the option to add, where their meaning is in doubt."""
    stated = {field: _stated_source(origin, columns, field, source) for field, source in given.items()}
    sources = {field: source for field, source in stated.items() if source}
    options = _option_columns(columns)
    special = [column for column in columns if column.startswith("__") or column == "assert"]
    free = [column for column in columns if column not in {*_used(sources, columns), *options}]
    if "task_description" not in stated and {"instruction", "input"} <= set(free):  # Alpaca's form
        sources["task_description"] = "{{instruction}}\n\n{{input}}"
        free = [column for column in free if column not in ("instruction", "input")]
    for field in _GROUPS:
        if field in stated or field in sources or (field == "task_description" and "state" in sources):
            continue
        found = by_usual_name(field, free)
        if len(found) > 1 and field in _REFUSED_IF_AMBIGUOUS:
            problem = t("Several columns could fill {field}.", field=field)
            raise EvaluatorError(_ask(origin, problem, columns, field, found))
        if found:
            sources[field] = found[0]
            free.remove(found[0])
    free = [column for column in free if column not in special]
    if "task_description" not in sources and "state" not in sources:
        sources["task_description"] = _only_input(origin, columns, free, bool(special))
    if "expected_result" not in stated | sources and (answer := _unusual_answer(origin, columns, free, sources)):
        sources["expected_result"] = answer
    essential = {field: sources[field] for field in ("state", *_REFUSED_IF_AMBIGUOUS) if field in sources}
    # Columns that only sort cases stay in the metadata too, as they were written.
    consumed = {field: sources[field] for field in sources.keys() - {"ability_tags", "scenario", "difficulty"}}
    taken = {*_used(consumed, columns), *options, *special}
    # In the metadata, a row's number would make its case a changed one whenever a row is inserted above it.
    taken.update(by_usual_name("id", columns) if stated.get("id") == "" else ())
    other = [column for column in columns if column not in taken and not _ROW_NUMBER.fullmatch(column_key(column))]
    return Layout(sources, stated, options, special, other, [*_used(essential, columns), *special])


def _used(sources: Columns, columns: list[str]) -> list[str]:
    names = {name for source in sources.values() for name in PLACEHOLDER.findall(source) or [source]}
    return [column for column in columns if column in names or column.partition(".")[0] in names - set(columns)]


def _stated_source(origin: str, columns: list[str], field: str, source: str) -> str:
    """`source` with each column spelled as the file does."""
    if field not in _GROUPS:
        raise EvaluatorError(t("A column cannot fill '{field}'.", field=field) + did_you_mean(field, _GROUPS))

    def spelled(name: str) -> str:
        if name in columns or any(column.startswith(f"{name}.") for column in columns):
            return name
        alike = [column for column in columns if column_key(name) in (column_key(column), _short_key(column))]
        if len(alike) == 1:
            return alike[0]
        problem = NoQuestion if field in ("task_description", "state") else EvaluatorError
        raise problem(
            t(
                "{origin} has no column '{name}' for {field}. Its columns are: {columns}.",
                origin=origin,
                name=name,
                field=field,
                columns=_shown(columns),
            )
        )

    if PLACEHOLDER.search(source):
        return PLACEHOLDER.sub(lambda found: "{{" + spelled(found[1]) + "}}", source)
    return source and spelled(source)


def _short_key(column: str) -> str:
    return column_key(_OUTPUT.sub("", _INPUT.sub("", column, 1), 1))


def by_usual_name(field: str, columns: list[str]) -> list[str]:
    # The messages of an output are no question, and an input is no answer.
    other_side = _INPUT if field == "expected_result" or field in CHECKS else _OUTPUT
    keys = {column: {column_key(column), _short_key(column)} for column in columns if not other_side.match(column)}
    groups = ([column for column in keys if keys[column] & group] for group in _GROUPS[field])
    return next(filter(None, groups), [])


def _option_columns(columns: list[str]) -> list[str]:
    by_letter = {re.sub("^(选项|option|choice)|选项$", "", column_key(column)): column for column in columns}
    return [by_letter[letter] for letter in "abcdefghij" if letter in by_letter] if {*"ab"} <= by_letter.keys() else []


def _only_input(origin: str, columns: list[str], free: list[str], is_promptfoo: bool) -> str:
    inputs = [column for column in free if _INPUT.match(column)] or (free if is_promptfoo else [])
    if len(inputs) == 1:
        return inputs[0]
    message = _ask(origin, t("No column is known to hold the question."), columns, "task_description", inputs or free)
    if len(inputs) > 1:
        template = " ".join("{{" + column + "}}" for column in inputs[:3])
        option = shlex.quote(f"task_description={template}")
        message = sentences([message, t("To combine columns, add --column {option}.", option=option)])
    if any(column.startswith("inputs.") for column in inputs):
        message = sentences([message, t("To give a graph all the inputs, add --column state=inputs.")])
    raise NoQuestion(message)


def _unusual_answer(origin: str, columns: list[str], free: list[str], sources: Columns) -> str | None:
    """LangSmith's outputs, whatever their names. A sheet's column that may be the reference is asked about."""
    for group in _OUTPUT_GROUPS:
        if outputs := [column for column in free if column.startswith(f"{group}.")]:
            return group if outputs[1:] else outputs[0]
    likely = [column for column in free if _LIKE_AN_ANSWER.search(column) or _OUTPUT.match(column)]
    has_assertions = any(column.lower().startswith("__expected") for column in columns)
    if not likely or has_assertions or not sources.keys().isdisjoint(CHECKS):
        return None
    message = _ask(origin, t("A column may hold the reference answer."), columns, "expected_result", likely)
    raise EvaluatorError(sentences([message, t("If none does, add --column expected_result= with no name.")]))


def _ask(origin: str, problem: str, columns: list[str], field: str, likely: list[str]) -> str:
    option = f"{field}={one_line(likely[0], 60) if likely else 'NAME'}"
    quoted = option if re.fullmatch(r"[\w=.]+", option) else shlex.quote(option)
    advice = t(
        "The columns are: {columns}. Name the right one, as in --column {option}, or under 'columns' in a suite.",
        columns=_shown(columns),
        option=quoted,
    )
    return t("{place}: {problem}", place=origin, problem=sentences([problem, advice]))


def _shown(columns: list[str]) -> str:
    return listed([one_line(column, 60) for column in columns], 40)
