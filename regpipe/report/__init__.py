"""From a result to what people read: HTML, PDF, JSON and exports."""
