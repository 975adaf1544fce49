"""Users' networks as plain arrays, without torch.

`onnx_file.read_onnx` reads a network and `ranges_file.read_ranges` the ranges of its features.
Nothing is imported here, so that the verifier can use `graph`, `chain` and `ranges` with numpy
alone.
"""
