"""From fused scores to answers: calibration and learned decisions."""
