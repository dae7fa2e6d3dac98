"""Users' tables: a dict of columns, a DataFrame, or a file as people and programs save one."""

from jaxphase.tables.frames import Selection, error_of, read, require
from jaxphase.tables.names import label

__all__ = ["Selection", "error_of", "label", "read", "require"]
