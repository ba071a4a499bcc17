"""Finding machine code in files. A file is only ever read as data: never run, and never loaded."""
