"""What a fit says in original units, found by comparing its predictions for made-up rows."""
