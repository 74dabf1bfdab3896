"""How good a segmentation is: metrics, a floor, a ceiling and the effort it takes."""
