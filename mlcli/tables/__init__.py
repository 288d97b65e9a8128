"""Reading tables, typing their columns, and writing them."""
