"""What the halide and hexagon modules share: getting the pass in, and reading what it counted."""
