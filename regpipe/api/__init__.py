"""What `import regpipe` offers. The commands rest on the same code, so this file imports nothing."""
