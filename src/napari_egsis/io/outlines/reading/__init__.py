"""Read the outlines of COCO, GeoJSON, labelme and ImageJ files, and paint them as labels."""
