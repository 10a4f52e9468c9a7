"""The declarations that imbtk's own entry points name.

They are plain data, so listing the built-in components imports none of their libraries.
"""
