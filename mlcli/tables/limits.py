"""The largest inputs that mlcli takes. Each is well above real use, and docs/reading-files.md lists them."""

MAX_ROW_BYTES = 32 << 20  # so also of one cell
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000  # of a table that is held whole; a stream has no such limit
MAX_BLOCK_CELLS = 50_000_000  # of a block of short rows once they are padded, and of a sheet
MAX_CLASSES = 10_000
MAX_TARGET, MAX_WEIGHT = 1e100, 1e15  # in size, so that sums of weighted squares stay finite
MAX_UNPACKED_BYTES = 2 << 30  # of a workbook, which is read whole
# Tables shrink 3 to 30 times. A compressed file may expand without limit up to this size, and beyond it by this ratio.
FREE_EXPANSION_BYTES = 64 << 20
MAX_EXPANSION = 500
SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # set by the xlsx format
