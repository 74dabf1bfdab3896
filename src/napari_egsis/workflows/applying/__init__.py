"""Write a result for each of many images, in tiles and resumably, with a table and a report."""
