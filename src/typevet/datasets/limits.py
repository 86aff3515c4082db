"""The most that one row may hold. Each is far above real use, and keeps memory bounded."""

MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 64
MAX_COLUMNS = 16_384
MAX_IMAGES = 32
MAX_IMAGE_BYTES = 32 << 20
MAX_IMAGE_PIXELS = 80_000_000
MAX_EXPANSION = 200
"""How many times its packed size a compressed file may unpack to, once past `FREE_EXPANSION`."""
FREE_EXPANSION = 32 << 20
MAX_CONFIG_BYTES = 64 << 20
EXCEL_ROWS = 1_048_576

ROW_TOO_LONG = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters."
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_NESTING} levels."
TOO_WIDE = f"the row has more columns than the limit of {MAX_COLUMNS:,}."
TOO_PACKED = f"the file unpacks to over {MAX_EXPANSION} times its size, which is the limit."


def is_too_packed(unpacked_bytes: int, packed_bytes: int) -> bool:
    return unpacked_bytes > max(FREE_EXPANSION, MAX_EXPANSION * packed_bytes)
