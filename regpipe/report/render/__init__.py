"""From a report's content to HTML and PDF."""
