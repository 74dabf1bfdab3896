"""Pretrained networks: finding, downloading and loading their weights."""
