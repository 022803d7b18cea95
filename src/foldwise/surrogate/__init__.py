"""The Gaussian process and its acquisition functions: arrays in, arrays out."""
