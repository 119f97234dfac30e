"""`impute: multiple`: completing the data by chained equations."""
