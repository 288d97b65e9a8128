"""One function a result, laying it out as document blocks."""
