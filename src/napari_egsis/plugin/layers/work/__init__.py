"""The layers of one annotation: its inputs, result, edits and kept objects, and their saving."""
