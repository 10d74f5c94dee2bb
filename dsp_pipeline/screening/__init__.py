"""Answers what land a property or a plot touches, and who redrew their way out."""
