"""What `import regpipe` offers. The commands use this package too, so it imports nothing."""
