"""Corrections of objects, and where they are likeliest needed."""
