"""From a file, an address or a query to a `Table`."""
