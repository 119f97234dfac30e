"""What only some kinds of model show. The wording is in templates/models/."""
