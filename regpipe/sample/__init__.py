"""The rows that every candidate is fitted on, and passes over them block by block."""
