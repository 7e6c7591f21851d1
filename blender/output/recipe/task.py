"""The stored task, the submission's form, and the encodings of original features."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field

from blender.core.form import Form
from blender.core.manifest import Encoding
from blender.core.task import TASKS, Task
from blender.output.recipe.base import MAX_LIST_LENGTH, Count, Invalid, Stored, Text, all_distinct
from blender.output.recipe.context import Context
from blender.output.recipe.decisions import Answers


class StoredTask(Stored):
    kind: str
    targets: list[Text] = Field(min_length=1)
    classes: list[Text]

    @classmethod
    def of(cls, task: Task) -> Self:
        classes = () if task.lists else task.classes  # items come with the lists
        return cls(kind=task.kind, targets=list(task.targets), classes=list(classes))

    def build(self) -> Task:
        if self.kind not in TASKS:
            raise Invalid(("task", "kind"), f"it should be one of {', '.join(TASKS)}")
        for key, names in (("targets", self.targets), ("classes", self.classes)):
            if not all_distinct(names):
                raise Invalid(("task", key), "a name is repeated")
        task = TASKS[self.kind](tuple(self.targets), tuple(self.classes))
        if task.exclusive and (len(self.targets) > 1 or not self.classes):
            raise Invalid(("task",), f"a {self.kind} task should have one target, and its classes")
        if task.probabilities and not task.exclusive and len(self.classes) != 2:
            raise Invalid(("task", "classes"), f"a {self.kind} task should have two")
        if task.lists and self.classes:
            raise Invalid(("task", "classes"), f"a {self.kind} task should have none")
        return task


class StoredForm(Stored):
    columns: list[Text]
    id_columns: list[Text]
    header: bool
    separator: Literal[",", ";", "\t", "|"]
    spelling: list[Text]
    depth: int = Field(ge=0, le=MAX_LIST_LENGTH)
    list_style: list[Text] = Field(min_length=3, max_length=3)
    labels: bool
    long: bool
    outputs: list[Count]

    @classmethod
    def of(cls, form: Form) -> Self:
        return cls(
            columns=list(form.columns),
            id_columns=list(form.id_columns),
            header=form.header,
            separator=form.separator,  # type: ignore[arg-type]  # pydantic checks it
            spelling=list(form.spelling),
            depth=form.depth,
            list_style=list(form.list_style),
            labels=form.labels,
            long=form.long,
            outputs=list(form.outputs),
        )

    def build(self, context: Context, answers: Answers) -> Form:
        before, between, after = self.list_style
        form = Form(
            columns=tuple(self.columns),
            id_columns=tuple(self.id_columns),
            header=self.header,
            separator=self.separator,
            spelling=tuple(self.spelling),
            depth=self.depth,
            list_style=(before, between, after),
            labels=self.labels,
            long=self.long,
            outputs=tuple(self.outputs),
        )
        self._check_names(context)
        context.at("columns").require(bool(form.value_columns), "there is no column for the answers")
        if form.long:
            context.at("long").require(
                answers == "lists" and len(form.value_columns) == 2, "it needs lists, an item column and a score column"
            )
        elif answers == "lists" and not form.labels:
            context.at("outputs").require(not form.outputs, "it should be empty for lists")
            context.at("list_style").require(bool(between), "nothing stands between a list's items")
        else:
            _check_outputs(context, form, answers)
        return form

    def _check_names(self, context: Context) -> None:
        context.at("columns").require(all_distinct(self.columns), "a name is repeated")
        context.at("id_columns").require(
            all_distinct(self.id_columns) and set(self.id_columns) <= set(self.columns),
            "each should be one of the columns, and named once",
        )
        context.at("spelling").require(
            len(self.spelling) in (0, len(context.task.classes)) and all_distinct(self.spelling),
            "it should be empty, or have a different name for each class",
        )


def _check_outputs(context: Context, form: Form, answers: Answers) -> None:
    """Each target, or each class of a single target, fills one column."""
    task, filled = context.task, len(form.value_columns)
    if answers == "labels":
        context.at("labels").require(form.labels, "it should be true, since the decision gives labels")
    elif answers == "lists":
        context.at("labels").require_task(task.lists, "a list in place of a label")
    widths = {context.columns if answers == "numbers" else len(task.targets)}
    if task.probabilities and len(task.targets) == 1:
        widths.add(len(task.classes))
    context.at("columns").require_task(filled in widths, "the number of columns")
    context.at("outputs").require(
        sorted(form.outputs) == list(range(filled)), f"it should hold each number from 0 to {filled - 1} once"
    )


class StoredEncoding(Stored):
    """With `levels`, an indicator for each; else the number, standardised."""

    name: Text
    mean: float
    std: Annotated[float, Field(gt=0)]
    levels: list[Text]

    @classmethod
    def of(cls, encoding: Encoding) -> Self:
        return cls(name=encoding.name, mean=encoding.mean, std=encoding.spread, levels=list(encoding.levels))

    @property
    def columns(self) -> int:
        return len(self.levels) or 1

    def build(self, context: Context) -> Encoding:
        context.at("levels").require(all_distinct(self.levels), "a level is repeated")
        return Encoding(self.name, self.mean, self.std, tuple(self.levels))
