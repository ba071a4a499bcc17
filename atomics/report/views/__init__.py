"""What to say of each thing, in blocks, documents and rows. A view knows no format."""
