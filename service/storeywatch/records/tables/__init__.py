"""Tables as people and loggers save them: delimited text and workbooks."""
