"""Users' tables: a dict of columns, a DataFrame, or a file as people and programs save one."""

from jaxphase.tables.frames import Selection, error_of, read, require
from jaxphase.tables.hidden_inputs import hidden_input
from jaxphase.tables.names import label

__all__ = ["Selection", "error_of", "hidden_input", "label", "read", "require"]
