"""Effects in original units, found by comparing predictions at chosen predictor values."""
