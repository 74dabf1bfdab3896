"""How good a segmentation is: metrics, a baseline, the truths' agreement and the effort."""
