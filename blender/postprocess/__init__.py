"""From fused scores to answers: calibration, and learning the metric's decision."""

from blender.postprocess.calibration import Calibration, Isotonic, Scaling, calibrate, fit_scaling
from blender.postprocess.decisions import decision_for_test, learn_decision

__all__ = ["Calibration", "Isotonic", "Scaling", "calibrate", "decision_for_test", "fit_scaling", "learn_decision"]
