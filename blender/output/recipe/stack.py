"""The stored stack: its linear part, and the kinds of stage that correct it."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field

from blender.core.spaces import Space
from blender.methods.stack import AverageCorrection, Bounds, FeatureMap, Linear, RidgeCorrection, Stack, TreeCorrection
from blender.output.recipe.arrays import StoredArray, store_array, store_optional_array
from blender.output.recipe.averages import StoredAverage
from blender.output.recipe.base import Archive, Count, Stored, StoredKind, store
from blender.output.recipe.calibrations import StoredScaling
from blender.output.recipe.context import Context
from blender.output.recipe.forest import StoredForest
from blender.output.recipe.spaces import StoredSpace

# Each of these takes memory or time for every row. All are several times what a run makes.
MAX_INPUTS = 50_000
MAX_FOURIER_FEATURES = 2_048
MAX_STAGES = 16


class StoredInputs(Stored):
    """What a stage is given: the stack's blend and each member's gap to it, then whatever the flags add."""

    space: StoredSpace
    members: StoredArray
    spread: bool
    levels: bool
    features: bool
    products: bool
    mean: StoredArray | None
    std: StoredArray | None

    @classmethod
    def of(cls, feature_map: FeatureMap, archive: Archive) -> Self:
        return cls(
            space=StoredSpace.of(feature_map.space),
            members=store_array(feature_map.members, archive),
            spread=feature_map.disagreement,
            levels=feature_map.predictions,
            features=feature_map.features,
            products=feature_map.products,
            mean=store_optional_array(feature_map.mean, archive),
            std=store_optional_array(feature_map.scale, archive),
        )

    def build(self, context: Context, space: Space) -> tuple[FeatureMap, int]:
        """Also returns how many inputs there are."""
        _check_space(context.at("space"), self.space, space)
        members = context.at("members").member_indices(self.members)
        inputs = self._count(context, len(members))
        context.require(inputs <= MAX_INPUTS, f"there are more than {MAX_INPUTS:,} inputs")
        context.require((self.mean is None) == (self.std is None), "it should have both mean and std, or neither")
        mean = std = None
        if self.mean is not None and self.std is not None:
            mean = context.at("mean").floats(self.mean, (inputs, 1))
            std = context.at("std").positive(self.std, (inputs, 1))
        return FeatureMap(space, members, self.spread, self.levels, self.features, self.products, mean, std), inputs

    def _count(self, context: Context, members: int) -> int:
        gaps = members * context.columns
        inputs = context.columns + gaps
        if self.spread:
            inputs += context.columns
        if self.levels:
            inputs += gaps
        if self.features:
            inputs += context.features
        if self.products:
            inputs += gaps * context.features
        return inputs


class StoredRidge(StoredKind):
    fitted_class = RidgeCorrection

    type: Literal["ridge"]
    inputs: StoredInputs
    coefficients: StoredArray

    @classmethod
    def stores(cls, fitted: object) -> bool:
        return isinstance(fitted, RidgeCorrection) and fitted.frequencies is None

    @classmethod
    def of(cls, fitted: RidgeCorrection, archive: Archive) -> Self:
        inputs = StoredInputs.of(fitted.feature_map, archive)
        return cls(type="ridge", inputs=inputs, coefficients=store_array(fitted.coefficients, archive))

    def build(self, context: Context, space: Space) -> RidgeCorrection:
        feature_map, inputs = self.inputs.build(context.at("inputs"), space)
        return RidgeCorrection(
            feature_map, context.at("coefficients").floats(self.coefficients, (context.columns, inputs))
        )


class StoredKernel(StoredKind):
    fitted_class = RidgeCorrection

    type: Literal["kernel"]
    inputs: StoredInputs
    frequencies: StoredArray  # a row for each random Fourier feature, ending in its phase
    coefficients: StoredArray

    @classmethod
    def stores(cls, fitted: object) -> bool:
        return isinstance(fitted, RidgeCorrection) and fitted.frequencies is not None

    @classmethod
    def of(cls, fitted: RidgeCorrection, archive: Archive) -> Self:
        assert fitted.frequencies is not None
        return cls(
            type="kernel",
            inputs=StoredInputs.of(fitted.feature_map, archive),
            frequencies=store_array(fitted.frequencies, archive),
            coefficients=store_array(fitted.coefficients, archive),
        )

    def build(self, context: Context, space: Space) -> RidgeCorrection:
        feature_map, inputs = self.inputs.build(context.at("inputs"), space)
        frequencies = context.at("frequencies").floats(self.frequencies, (None, inputs + 1))
        context.at("frequencies").require(
            len(frequencies) <= MAX_FOURIER_FEATURES, f"it has more than {MAX_FOURIER_FEATURES:,} rows"
        )
        coefficients = context.at("coefficients").floats(self.coefficients, (context.columns, len(frequencies)))
        return RidgeCorrection(feature_map, coefficients, frequencies)


class StoredTrees(StoredKind):
    fitted_class = TreeCorrection

    type: Literal["trees"]
    inputs: StoredInputs
    forest: StoredForest

    @classmethod
    def of(cls, fitted: TreeCorrection, archive: Archive) -> Self:
        inputs = StoredInputs.of(fitted.feature_map, archive)
        return cls(type="trees", inputs=inputs, forest=StoredForest.of(fitted.forest, archive))

    def build(self, context: Context, space: Space) -> TreeCorrection:
        feature_map, inputs = self.inputs.build(context.at("inputs"), space)
        return TreeCorrection(feature_map, self.forest.build(context.at("forest"), inputs))


class StoredShrinkage(StoredKind):
    """The stage that moves the stack toward a weighted average."""

    fitted_class = AverageCorrection

    type: Literal["shrinkage"]
    average: StoredAverage
    calibration: StoredScaling | None
    space: StoredSpace

    @classmethod
    def of(cls, fitted: AverageCorrection, archive: Archive) -> Self:
        return cls(
            type="shrinkage",
            average=StoredAverage.of(fitted.average, archive),
            calibration=None if fitted.calibration is None else StoredScaling.of(fitted.calibration, archive),
            space=StoredSpace.of(fitted.space),
        )

    def build(self, context: Context, space: Space) -> AverageCorrection:
        _check_space(context.at("space"), self.space, space)
        average = self.average.build(context.at("average"), allow_ranks=False)
        if self.calibration is None:
            return AverageCorrection(average, None, space)
        _check_space(context.at("calibration", "space"), self.calibration.space, space)
        return AverageCorrection(average, self.calibration.build(context.at("calibration")), space)


def _check_space(context: Context, stored: StoredSpace, space: Space) -> None:
    context.require(stored == StoredSpace.of(space), "it differs from the space of the stack's linear part")


StoredStage = Annotated[StoredRidge | StoredKernel | StoredTrees | StoredShrinkage, Field(discriminator="type")]


class StoredLinear(Stored):
    space: StoredSpace
    weights: StoredArray
    intercept: StoredArray
    penalty: float = Field(ge=0)

    @classmethod
    def of(cls, linear: Linear, archive: Archive) -> Self:
        return cls(
            space=StoredSpace.of(linear.space),
            weights=store_array(linear.weights, archive),
            intercept=store_array(linear.intercept, archive),
            penalty=linear.penalty,
        )

    def build(self, context: Context) -> Linear:
        return Linear(
            self.space.build(context.at("space")),
            context.at("weights").floats(self.weights, (context.members,)),
            context.at("intercept").floats(self.intercept, (context.columns, 1)),
            self.penalty,
        )


class StoredBounds(Stored):
    widest_gaps: StoredArray
    leader: Count
    limits: StoredArray | None
    non_negative: StoredArray | None
    unanimous: bool

    @classmethod
    def of(cls, bounds: Bounds, archive: Archive) -> Self:
        return cls(
            widest_gaps=store_array(bounds.widest_gaps, archive),
            leader=bounds.leader,
            limits=store_optional_array(bounds.limits, archive),
            non_negative=store_optional_array(bounds.non_negative, archive),
            unanimous=bounds.unanimous,
        )

    def build(self, context: Context, space: Space) -> Bounds:
        context.require_task(context.task.numeric, "a bound")
        widest_gaps = context.at("widest_gaps").floats(self.widest_gaps, (context.members, context.columns))
        context.at("widest_gaps").require((widest_gaps >= 0).all(), "a gap is negative")
        context.at("leader").require(self.leader < context.members, f"it should be below {context.members}")
        context.require(
            (self.limits is None) == (self.non_negative is None),
            "it should have both limits and non_negative, or neither",
        )
        limits = non_negative = None
        if self.limits is not None and self.non_negative is not None:
            limits = context.at("limits").rising(self.limits, (context.columns, 2))
            non_negative = context.at("non_negative").indices(self.non_negative, (context.columns,), 2)
        return Bounds(space, widest_gaps, self.leader, limits, non_negative, self.unanimous)


class StoredStack(StoredKind):
    fitted_class = Stack

    type: Literal["stack"]
    linear: StoredLinear
    stages: list[StoredStage] = Field(max_length=MAX_STAGES)
    steps: StoredArray
    bounds: StoredBounds | None = None

    @classmethod
    def of(cls, fitted: Stack, archive: Archive) -> Self:
        return cls(
            type="stack",
            linear=StoredLinear.of(fitted.linear, archive),
            stages=[store(StoredStage, stage, archive) for stage in fitted.corrections],
            steps=store_array(fitted.steps, archive),
            bounds=None if fitted.bounds is None else StoredBounds.of(fitted.bounds, archive),
        )

    def build(self, context: Context) -> Stack:
        context.require_task(not context.task.lists, "a stack")
        linear = self.linear.build(context.at("linear"))
        steps = context.at("steps").positive(self.steps, (len(self.stages),))
        return Stack(
            linear,
            [stage.build(context.at("stages", place), linear.space) for place, stage in enumerate(self.stages)],
            steps,
            None if self.bounds is None else self.bounds.build(context.at("bounds"), linear.space),
        )
