"""From a folder, an archive or a URL to split recordings."""
