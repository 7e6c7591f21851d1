"""From fused scores to answers: calibration, and learning the metric's decision."""

from blender.postprocess.calibration import Calibration, Isotonic, Scaling, calibrate, fit_scaling
from blender.postprocess.decisions import learn_decision

__all__ = ["Calibration", "Isotonic", "Scaling", "calibrate", "fit_scaling", "learn_decision"]
