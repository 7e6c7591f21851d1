"""The stored kinds of calibration."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field

from blender.output.recipe.arrays import StoredArray, store_array
from blender.output.recipe.base import Archive, StoredKind
from blender.output.recipe.context import Context
from blender.output.recipe.spaces import StoredSpace
from blender.postprocess import Isotonic, Scaling


class StoredScaling(StoredKind):
    fitted_class = Scaling

    type: Literal["scaling"]
    space: StoredSpace
    slope: StoredArray
    intercept: StoredArray

    @classmethod
    def of(cls, fitted: Scaling, archive: Archive) -> Self:
        return cls(
            type="scaling",
            space=StoredSpace.of(fitted.space),
            slope=store_array(fitted.slope, archive),
            intercept=store_array(fitted.intercept, archive),
        )

    def build(self, context: Context) -> Scaling:
        context.require_task(not context.task.lists, "calibration")
        slopes = 1 if context.task.exclusive else context.columns
        return Scaling(
            self.space.build(context.at("space")),
            context.at("slope").positive(self.slope, (slopes, 1)),
            context.at("intercept").floats(self.intercept, (context.columns, 1)),
        )


class StoredIsotonic(StoredKind):
    fitted_class = Isotonic

    type: Literal["isotonic"]
    knots: list[StoredArray]
    values: list[StoredArray]
    normalise: bool

    @classmethod
    def of(cls, fitted: Isotonic, archive: Archive) -> Self:
        return cls(
            type="isotonic",
            knots=[store_array(column, archive) for column in fitted.knots],
            values=[store_array(column, archive) for column in fitted.values],
            normalise=fitted.normalise,
        )

    def build(self, context: Context) -> Isotonic:
        context.require_task(not context.task.lists, "calibration")
        context.at("normalise").require_task(self.normalise == context.task.exclusive, "its value")
        context.require(
            len(self.knots) == len(self.values) == context.columns,
            f"knots and values should each have an array for each of {context.columns} columns",
        )
        knots, values = [], []
        for column in range(context.columns):
            knots.append(context.at("knots", column).rising(self.knots[column], (None,)))
            values.append(context.at("values", column).rising(self.values[column], knots[-1].shape))
        return Isotonic(knots, values, self.normalise)


StoredCalibration = Annotated[StoredScaling | StoredIsotonic, Field(discriminator="type")]
