"""The one table reader: from the bytes of any format to columns with a role or a type."""
