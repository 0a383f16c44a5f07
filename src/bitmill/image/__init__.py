"""Images: the tables that kernels read, the file that holds them, and the cache of such files."""
