"""The scenario suite: streams with a known truth, and the scores of methods on them."""
