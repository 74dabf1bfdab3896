"""From a classifier's scores to objects with an id each, and their proofreading."""
