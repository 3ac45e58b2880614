"""What runs a model in order to judge it: contrastive accuracy, CXMI and the choice of checkpoints."""
