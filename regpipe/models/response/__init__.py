"""A model's left side: transformations of the response, and the way back."""
