"""One module for each kind of model, reached only through the registry in `study.method_keys`."""
