"""Statistics for relating components to biology: arrays in, arrays out."""
