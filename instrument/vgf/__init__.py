"""Vulkan data graphs: building the layer, its records, and neural statistics."""
