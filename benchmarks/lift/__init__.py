"""The parts of quality.py: public tables, the models trained on them, and the peers that blend those."""
