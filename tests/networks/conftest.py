# It needs exporters that the tests do not.
collect_ignore = ["make_exports.py"]
