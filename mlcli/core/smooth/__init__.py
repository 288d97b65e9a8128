"""Members of `auto` that fit smooth functions, where trees can only fit steps."""
