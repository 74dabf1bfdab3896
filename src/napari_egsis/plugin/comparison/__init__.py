"""The Blind comparison dock."""
