"""Import COCO, GeoJSON, labelme and ImageJ files as the objects of a project's images."""
