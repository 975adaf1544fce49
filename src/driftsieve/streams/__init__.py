"""Records in columns: the Batch type, its encoding, files, generators and attacks."""
