"""Objects as outlines, for QuPath, ImageJ and the tools that read COCO."""
