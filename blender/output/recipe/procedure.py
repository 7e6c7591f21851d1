"""The stored procedure: all that lies between the models' predictions and the submission's values."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field

from blender.evaluation.cross_validation import Procedure
from blender.output.recipe.arrays import StoredArray, store_array
from blender.output.recipe.averages import StoredAverage, StoredFusion, StoredMedian, StoredVote
from blender.output.recipe.base import Archive, Stored, store
from blender.output.recipe.calibrations import StoredCalibration
from blender.output.recipe.context import Context
from blender.output.recipe.decisions import StoredDecision
from blender.output.recipe.stack import StoredStack
from blender.postprocess import Calibration

StoredBlend = Annotated[
    StoredAverage | StoredMedian | StoredVote | StoredFusion | StoredStack, Field(discriminator="type")
]


class StoredProcedure(Stored):
    members: StoredArray
    member_calibrations: list[StoredCalibration] | None
    blend: StoredBlend
    calibration: StoredCalibration | None
    decision: StoredDecision

    @classmethod
    def of(cls, procedure: Procedure, archive: Archive) -> Self:
        member_calibrations = calibration = None
        if procedure.member_calibrations is not None:
            member_calibrations = [store(StoredCalibration, own, archive) for own in procedure.member_calibrations]
        if procedure.calibration is not None:
            calibration = store(StoredCalibration, procedure.calibration, archive)
        return cls(
            members=store_array(procedure.members, archive),
            member_calibrations=member_calibrations,
            blend=store(StoredBlend, procedure.blend, archive),
            calibration=calibration,
            decision=store(StoredDecision, procedure.decision, archive),
        )

    def build(self, context: Context) -> Procedure:
        """The context's members are all the recipe's models, of which the blend may be given fewer."""
        members = context.at("members").member_indices(self.members)
        context.at("members").require((members[1:] > members[:-1]).all(), "its numbers should be in rising order")
        context = replace(context, members=len(members))
        return Procedure(
            members=members,
            member_calibrations=self._build_member_calibrations(context.at("member_calibrations")),
            blend=self.blend.build(context.at("blend")),
            calibration=None if self.calibration is None else self.calibration.build(context.at("calibration")),
            decision=self.decision.build(context.at("decision")),
        )

    def _build_member_calibrations(self, context: Context) -> list[Calibration] | None:
        if self.member_calibrations is None:
            return None
        context.require(len(self.member_calibrations) == context.members, "there should be one for each member")
        return [stored.build(context.at(place)) for place, stored in enumerate(self.member_calibrations)]
