"""Turn a classifier's scores into objects with an id each, and proofread them."""
