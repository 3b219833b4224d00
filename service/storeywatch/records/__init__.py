"""Files to records and structures, with one reader a format."""

from storeywatch.records.export import write_csv
from storeywatch.records.reading import read_record
from storeywatch.records.structure_file import read_structure

__all__ = ["read_record", "read_structure", "write_csv"]
